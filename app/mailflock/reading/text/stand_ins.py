"""Adds what a mail's files say to its content, and finds what stands in for a body that has no letters."""

import re

from xxhash import xxh3_128_digest

from mailflock.reading.attachments.files import File, Files
from mailflock.reading.attachments.readers import EMPTY, FileContent
from mailflock.reading.limits import MAX_LINKS
from mailflock.reading.links import URL, split_links, unwrapped
from mailflock.reading.mail import Mail
from mailflock.reading.text.appended import appended_span
from mailflock.reading.text.body import Body, body_with_quotes
from mailflock.reading.text.content import Content
from mailflock.reading.text.html import NO_PAGE
from mailflock.reading.text.leaving_out import BlockFilter, Remainder, remainder_of

LETTER = re.compile(r"[^\W\d_]")
_AS_LETTERS = str.maketrans("0123456789", "ghjkmnpqrs")


def remainder_with_files(mail: Mail, body: Body, files: Files, block_filter: BlockFilter) -> Remainder:
    """Returns all that the mail says: in its body, under a forward header, in its files and in QR codes."""
    said, attached = (EMPTY, files.all) if block_filter.keeps_all else (files.content, files.without_codes)
    found = remainder_of(mail, body, attached, block_filter)
    if not LETTER.search(found.content.text):
        found = _with_a_stand_in(mail, body, attached, said, found, block_filter)
    if said is EMPTY:
        return found
    links = list(dict.fromkeys([*found.content.links, *map(unwrapped, said.codes)]))[:MAX_LINKS]
    domains = split_links([link for link in said.links if link not in said.codes]).domains
    added = appended_span(said.text)
    enclosed = " ".join([URL.sub(" ", said.text[: added.start] + said.text[added.stop :]), *domains]).strip()
    return found._replace(content=found.content._replace(links=links, enclosed=enclosed))


def _with_a_stand_in(
    mail: Mail, body: Body, files: tuple[File, ...], said: FileContent, found: Remainder, blocks: BlockFilter
) -> Remainder:
    """Takes as the mail's text its encrypted bytes, or else what it quotes, or else what its files say."""
    content = found.content
    attached = [each for each in content.attachments if not each.is_formality]
    ciphertext = b"".join([each.ciphertext for each in attached])
    if ciphertext and not (said.text or content.links or any(each.is_picture for each in attached)):
        return found._replace(content=_sealed(content, ciphertext))
    if attached and not content.inline_pictures and not content.links:
        content = content._replace(only_files=b"".join(sorted([each.digest for each in attached])))
    # A real reply or forward names the mail that it quotes.
    if not body.in_thread and (body.quotes or body.page.with_quotes is not None):
        quoted = remainder_of(mail, body_with_quotes(mail, body), files, blocks)
        if LETTER.search(quoted.content.text):
            return Remainder(quoted.content, found.blocks + quoted.blocks, found.common | quoted.common)
    if not (said.text.strip() or said.links):
        return found._replace(content=content)
    # The body's markup is only the mail program's.
    as_body = body._replace(plain=said.text, page=NO_PAGE._replace(links=said.links), has_html=False)
    inner = remainder_of(mail, as_body, files, blocks)
    merged = inner.content._replace(
        links=list(dict.fromkeys(content.links + inner.content.links))[:MAX_LINKS],
        tags=said.tags or content.tags,
        only_files=content.only_files,
        inline_pictures=content.inline_pictures,
        frame=content.frame,
    )
    return Remainder(merged, found.blocks + inner.blocks, found.common | inner.common)


def _sealed(content: Content, ciphertext: bytes) -> Content:
    """Spells a digest of encrypted bytes as words, so that the mail is like its exact copies alone."""
    digest = xxh3_128_digest(ciphertext)
    text = " ".join(digest[at : at + 4].hex().translate(_AS_LETTERS) for at in range(len(digest) - 3))
    bare = content._replace(subject="", text=text, whole_text=None, lines=[])
    return bare._replace(only_files=digest, is_sealed=True)
