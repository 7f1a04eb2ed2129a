"""kernel/paragraphs.c and kernel/content.c."""

import re
import string
from itertools import accumulate

from xxhash import xxh3_64_intdigest

from mailflock.reading.blocks import Block, LeftOut, domain_block, is_a_warning
from mailflock.reading.limits import MAX_LINES, MAX_LINKS, MAX_WORDS
from mailflock.reading.links import URL, unwrapped, with_all_unwrapped
from mailflock.reading.mail import ADDRESS
from mailflock.reading.text.appended import appended_span
from mailflock.reading.text.body import FOOTER_RULE, MAX_FOOTER_CHARS
from mailflock.reading.text.content import (
    REPLY_PREFIX,
    SECRET,
    TAGLINE,
    Content,
    Remainder,
    without_legal_notices,
)
from mailflock.reading.text.html import without_frames
from mailflock.reading.text.leaving_out import without_logos, without_tags
from reference.words import split_link

_BREAK = re.compile(r"(\n(?>(?:[-_=*]{2,}+)?[^\S\n]*+\n)++)")
_NOT_LETTERS = bytes(set(range(128)) - set(string.ascii_letters.encode()))


def remainder_of(mail, body, files, left_out):
    left_out = LeftOut(nothing=True) if left_out.nothing else left_out
    page, plain, has_page = body.page, body.plain, bool(body.page.text.strip())
    shown, blocks, gone = _without_paragraphs(page.text if has_page else plain, left_out)
    if gone and has_page:
        page = without_frames(page, shown, gone)
        plain = _without_paragraphs(plain, left_out._replace(common=left_out.common & set(dict(blocks))))[0]
    elif gone:
        plain = shown
    subject, tags = without_tags(body.subject, left_out)
    files, logos = without_logos(files, left_out.common)

    pieces, plain = _around_links(body._replace(plain=plain, page=page))
    links = [each for each in page.links if each[:4].lower() == "http"] + pieces[1::2]
    links = list(dict.fromkeys(links))[: 2 * MAX_LINKS]
    if list(map(unwrapped, links)) != links:
        plain = with_all_unwrapped(plain)
    links = list(dict.fromkeys(map(unwrapped, links)))[:MAX_LINKS]
    hosts = list(map(domain_block, list(dict.fromkeys(split_link(each).domain for each in links))[:6]))
    blocks += tags + logos + hosts
    content = Content(
        subject=subject,
        text=" ".join(pieces[::2]),
        lines="\n".join(plain.split("\n")[:MAX_LINES]),
        links=links,
        inline_pictures=[each for each in page.links if each[:4].lower() == "cid:"][:MAX_LINKS],
        tags=page.tags,
        frame=page.frame,
        in_thread=body.in_thread,
        reply_subject=any(map(REPLY_PREFIX.match, (mail.subject, subject))),
        quotes=body.quotes,
        attachments=files,
        common_domains={domain for key, domain in hosts if key in left_out.common},
        whole_text=" ".join(_around_links(body)[0][::2]) if gone else None,
        enclosed="",
        only_files=b"",
        is_sealed=False,
    )
    return Remainder(content, blocks, frozenset(left_out.common & set(dict(blocks))))


def _without_paragraphs(text, left_out):
    """Returns the text that remains, the blocks of the whole text, and the paragraphs that went."""
    pieces = _BREAK.split(text)
    places = range(0, len(pieces), 2)
    blocks = _blocks_at(pieces, places, 3)
    warnings = {at for at, (_, said) in blocks.items() if len(said) <= 500 and is_a_warning(said.lower())}
    gone = set() if left_out.nothing else {at for at in warnings if blocks[at].key not in left_out.struck}
    if len(blocks) == 3:
        blocks |= _blocks_at(pieces, places[: max(blocks) // 2 : -1], 8)
    gone |= {at for at, block in blocks.items() if block.key in left_out.common}

    added, starts, appended = appended_span(text), [0, *accumulate(map(len, pieces))], []
    inside = {at for at in places if starts[at] in added and not left_out.nothing}
    if inside and left_out.struck.isdisjoint(blocks[at].key for at in inside & blocks.keys()):
        gone |= inside
        appended = [text[added.start : added.stop]]

    everything = _blocks_at(pieces, places, len(places)) if left_out.quoted else {}
    if quoted := [at for at, block in everything.items() if block.key in left_out.quoted]:
        span = set(range(quoted[0], quoted[-1] + 1, 2))
        if everything.keys() - gone - span:
            blocks = {at: block for at, block in blocks.items() if at in gone or at not in span}
            gone |= span
    if gone:
        kept = [at for at in places if at not in gone and pieces[at].strip()]
        text = "".join((pieces[at - 1] if at != kept[0] else "\n") + pieces[at] for at in kept)
    return text, list(blocks.values()), [pieces[at] for at in sorted(gone)] + appended


def _blocks_at(pieces, places, most):
    blocks = {}
    for at in places[:1000]:
        if len(blocks) < most and (key := paragraph_key(pieces[at])):
            blocks[at] = Block(key, pieces[at])
    return blocks


def paragraph_key(text):
    said = ADDRESS.sub("", URL.sub("", text) if "://" in text else text)
    letters = said.replace("\xa0", "").encode(errors="replace").translate(None, _NOT_LETTERS).lower()
    return (xxh3_64_intdigest(letters) >> 26).to_bytes(5) if len(letters) >= 8 and len(text) <= 4000 else None


def _around_links(body):
    """Returns text and links by turns, and the plain part without its signature."""
    plain = _without_signature(body.plain, body.on_list)
    shown = _without_signature(body.page.text, body.on_list) if body.has_html else ""
    return URL.split(shown if shown or (body.has_html and body.page.links) else plain), plain


def _without_signature(text, on_list):
    own = (without_legal_notices(text) if any(each in text for each in SECRET) else text).rstrip()
    for rule in FOOTER_RULE.finditer(own, max(0, len(own) - MAX_FOOTER_CHARS)):
        if (on_list or len(rule[0]) < 6) and own[: rule.start()].strip():
            own = own[: rule.start()]
            break
    above, _, last_line = own.rstrip().rpartition("\n")
    own = above if TAGLINE.fullmatch(last_line.strip()) else own
    return own.strip()[: 16 * MAX_WORDS].replace("\n>From ", "\nFrom ")
