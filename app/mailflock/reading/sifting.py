"""A mail's content without the blocks that are common in its stream."""

import re
from collections.abc import Callable, Iterable, Iterator, Set
from itertools import islice
from typing import NamedTuple

from mailflock.reading.blocks import Block, domain_block, paragraph_block, picture_block, tag_block
from mailflock.reading.content import REPLY_PREFIX, Content, own_content, own_text
from mailflock.reading.html import without_frames
from mailflock.reading.mail import Mail
from mailflock.reading.shapes import domain_of
from mailflock.reading.warnings import is_warning, is_warning_tag
from mailflock.reading.written import Written

# A banner may have a heading; a signature in HTML has a paragraph a line, and footers follow it.
_TOP_PARAGRAPHS, _BOTTOM_PARAGRAPHS = 3, 8
_MAX_TAGS, _MAX_DOMAINS, _MAX_PICTURES = 4, 6, 4
_LAST_TAG = re.compile(r" [\[(][^\[(]{1,40}\Z")
_BREAK = re.compile(r"(\n(?>(?:[-_=*]{2,}+)?[^\S\n]*+\n)++)")
_TAG = re.compile(
    r"\s*+(\[[^\]]{1,40}+\]|\([^)]{1,40}+\)|\{[^}]{1,40}+\}|<[^>]{1,40}+>|【[^】]{1,40}+】"
    r"|([*#!+=])[*#!+=]*+[^*#!+=]{1,40}+\2[*#!+=]*+"
    r"|[^\W\d][\w !-]{1,24}?(?::| -(?= ))|[A-Z]{3,20}+(?= )|[^\w\s]++(?= ))"
    r"[\s:-]*+"
)


class LeftOut(NamedTuple):
    common: Set[bytes] = frozenset()
    quoted: Set[bytes] = frozenset()
    """Paragraphs of the mail that is answered. All from the first to the last of them is a quote."""
    struck: Set[bytes] = frozenset()
    """Blocks that count, even if they read like a gateway's warning."""
    as_format_1: bool = False
    """Then the mail is read as it was for the fingerprints of that format."""


class Sifted(NamedTuple):
    content: Content
    blocks: list[Block]
    """With those that were left out."""
    common: frozenset[bytes]
    """The keys of those that were left out as common."""


def sifted(mail: Mail, written: Written, left_out: LeftOut) -> Sifted:
    """`left_out.common` may change meanwhile, so it is asked only once about each block."""
    common = set[bytes]()

    def is_common(block: Block) -> bool:
        if block.key in left_out.common:
            common.add(block.key)
        return block.key in common

    page, plain, has_page = written.page, written.plain, bool(written.page.text.strip())
    shown, paragraphs, gone = _sifted_text(page.text if has_page else plain, is_common, left_out)
    if gone and has_page:
        page = without_frames(page._replace(text=shown), gone)
        plain = _sifted_text(plain, lambda block: block.key in common, left_out)[0]
    elif gone:
        plain = shown

    tags = list(islice(_tags(written.subject), _MAX_TAGS))
    ends = [end for tag, end in tags if is_common(tag) or _is_guessed(tag, is_warning_tag, left_out)]
    pictures = [each for each in written.attachments if each.content_type.startswith("image/")]
    logos = {each: picture_block(each) for each in pictures[:_MAX_PICTURES]}
    files = written.attachments
    if usual := [each for each, block in logos.items() if is_common(block)]:
        files = tuple(each for each in files if each not in usual)
    subject = written.subject[max(ends, default=0) :]
    if subject.endswith(("]", ")")) and (last := _LAST_TAG.search(subject)):
        tags.append((tag := tag_block(last[0].strip()), 0))
        subject = subject[: last.start()] if is_common(tag) else subject

    content = own_content(mail, written._replace(subject=subject, plain=plain, page=page, attachments=files))
    if gone:
        content = content._replace(whole_text=own_text(mail, written))
    hosts = list(map(domain_block, islice(dict.fromkeys(map(domain_of, content.links)), _MAX_DOMAINS)))
    if domains := {each.text for each in hosts if is_common(each)}:
        content = content._replace(common_domains=domains)
    return Sifted(
        content, [*paragraphs, *(tag for tag, _ in tags), *logos.values(), *hosts], frozenset(common)
    )


def _is_guessed(block: Block, reads_like_a_warning: Callable[[str], bool], left_out: LeftOut) -> bool:
    """Such a block is left out from the first mail on, and is learned like any other."""
    return reads_like_a_warning(block.text) and block.key not in left_out.struck and not left_out.as_format_1


def _sifted_text(
    text: str, is_common: Callable[[Block], bool], left_out: LeftOut
) -> tuple[str, list[Block], list[str]]:
    """What remains, its blocks, and the paragraphs that went."""
    pieces = _BREAK.split(text)
    places = range(0, len(pieces), 2)
    top = dict(islice(_paragraphs(pieces, places), _TOP_PARAGRAPHS))
    below = places[max(top) // 2 + 1 :] if len(top) == _TOP_PARAGRAPHS else places[:0]
    blocks = top | dict(islice(_paragraphs(pieces, reversed(below)), _BOTTOM_PARAGRAPHS))
    gone = {at for at, block in blocks.items() if is_common(block)}
    gone.update(at for at, block in top.items() if _is_guessed(block, is_warning, left_out))
    if left_out.quoted:
        everything = dict(_paragraphs(pieces, places))
        quoted = [at for at, block in everything.items() if block.key in left_out.quoted]
        span = set(range(quoted[0], quoted[-1] + 1, 2)) if quoted else set()
        # A mail that only repeats its parent is a copy of it, and no answer.
        if everything.keys() - gone - span:
            blocks = {at: block for at, block in blocks.items() if at in gone or at not in span}
            gone |= span
    if gone:
        # Each paragraph that stays keeps the break above it.
        kept = [at for at in places if at not in gone and pieces[at].strip()]
        text = "".join([(pieces[at - 1] if at != kept[0] else "\n") + pieces[at] for at in kept])
    return text, list(blocks.values()), [pieces[at] for at in gone]


def _paragraphs(pieces: list[str], places: Iterable[int]) -> Iterator[tuple[int, Block]]:
    for at in islice(places, 1000):
        if block := paragraph_block(pieces[at]):
            yield at, block


def _tags(subject: str) -> Iterator[tuple[Block, int]]:
    """Each with the place where the subject goes on after it."""
    at = 0
    while (found := _TAG.match(subject, at)) and found.end() > at:
        at = found.end()
        if not REPLY_PREFIX.match(found[1]):
            yield tag_block(found[1]), at
