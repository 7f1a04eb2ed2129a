"""Leaves blocks out of a mail: those that are common in its stream, its parent's, and what services add."""

import re
from collections.abc import Iterable
from itertools import accumulate, islice
from operator import attrgetter
from typing import NamedTuple

from mailflock.reading.attachments.files import MAX_PICTURE_BLOCKS, File
from mailflock.reading.blocks import Block, LeftOut, domain_block, paragraph_blocks, tag_block, warnings_among
from mailflock.reading.links import split_links
from mailflock.reading.mail import Mail
from mailflock.reading.text.appended import SIGNS, appended_span
from mailflock.reading.text.body import Body
from mailflock.reading.text.content import REPLY_PREFIX, Content, own_content, own_text
from mailflock.reading.text.html import without_frames

# A banner may have a heading; a signature in HTML has a paragraph a line, and footers follow it.
_TOP_PARAGRAPHS, _BOTTOM_PARAGRAPHS = 3, 8
_MAX_TAGS, _MAX_DOMAINS = 4, 6
_LAST_TAG = re.compile(r" [\[(][^\[(]{1,40}\Z")
_BREAK = re.compile(r"(\n(?>(?:[-_=*]{2,}+)?[^\S\n]*+\n)++)")
_TAG = re.compile(
    r"\s*+(\[[^\]]{1,40}+\]|\([^)]{1,40}+\)|\{[^}]{1,40}+\}|<[^>]{1,40}+>|【[^】]{1,40}+】"
    r"|([*#!+=])[*#!+=]*+[^*#!+=]{1,40}+\2[*#!+=]*+"
    r"|[^\W\d][\w !-]{1,24}?(?::| -(?= ))|[A-Z]{3,20}+(?= )|[^\w\s]++(?= ))"
    r"[\s:-]*+"
)


class Remainder(NamedTuple):
    """Holds the content that remains of a mail, all its blocks, and the keys of those that were common."""

    content: Content
    blocks: list[Block]
    common: frozenset[bytes]


class BlockFilter:
    """Answers as a `LeftOut` did at first, since another thread may change the set of common blocks."""

    def __init__(self, left_out: LeftOut) -> None:
        self.keeps_all = left_out.nothing
        self.quoted = frozenset(() if left_out.nothing else left_out.quoted)
        self.struck = frozenset(left_out.struck)
        self._common = frozenset() if left_out.nothing else left_out.common
        self._answers: dict[bytes, bool] = {}

    def common_among(self, blocks: Iterable[Block]) -> set[bytes]:
        """Returns the keys of those blocks that were common when they were first asked about."""
        common = set()
        for key, _ in blocks:
            if self._answers.setdefault(key, key in self._common):
                common.add(key)
        return common

    def agrees_with(self, left_out: LeftOut) -> bool:
        """Says whether `left_out` would leave out the same blocks of the mail that was filtered."""
        if left_out.nothing or self.keeps_all:
            return left_out.nothing and self.keeps_all
        answers = dict(zip(self._answers, map(left_out.common.__contains__, self._answers), strict=True))
        return answers == self._answers and (left_out.quoted, left_out.struck) == (self.quoted, self.struck)


def remainder_of(mail: Mail, body: Body, files: tuple[File, ...], block_filter: BlockFilter) -> Remainder:
    """Leaves out paragraphs, subject tags, logos and link domains, and returns the content that remains."""
    page, plain, has_page = body.page, body.plain, bool(body.page.text.strip())
    shown, blocks, gone = _without_paragraphs(page.text if has_page else plain, block_filter)
    if gone and has_page:
        page = without_frames(page._replace(text=shown), gone)
        # The plain part is only another form of the page, and loses no block that the page has kept.
        common = block_filter.common_among(blocks)
        alike = LeftOut(common, block_filter.quoted, block_filter.struck)
        plain = _without_paragraphs(plain, BlockFilter(alike))[0]
    elif gone:
        plain = shown

    subject, tags = _without_tags(body.subject, block_filter)
    blocks += tags
    if logos := dict.fromkeys(islice(filter(attrgetter("block"), files), MAX_PICTURE_BLOCKS)):
        pictures = {file: file.block for file in logos if file.block}
        blocks += pictures.values()
        if common := block_filter.common_among(pictures.values()):
            files = tuple(file for file in files if not (file in pictures and pictures[file].key in common))

    content = own_content(mail, body._replace(subject=subject, plain=plain, page=page))
    domains = list(dict.fromkeys(split_links(content.links).domains))[:_MAX_DOMAINS] if content.links else []
    hosts = list(map(domain_block, domains))
    common = block_filter.common_among(blocks + hosts)
    common_domains = {domain for key, domain in hosts if key in common} if common else set()
    whole_text = own_text(body) if gone else None
    content = content._replace(attachments=files, common_domains=common_domains, whole_text=whole_text)
    return Remainder(content, blocks + hosts, frozenset(common))


def _without_paragraphs(text: str, block_filter: BlockFilter) -> tuple[str, list[Block], list[str]]:
    """Returns the text that remains, the blocks of the whole text, and the paragraphs that went."""
    pieces = _BREAK.split(text)
    places = range(0, len(pieces), 2)
    blocks = paragraph_blocks(pieces, places, _TOP_PARAGRAPHS)
    # A warning is left out from the first mail on, and is learned like any other block.
    gone = set() if block_filter.keeps_all else warnings_among(blocks, block_filter.struck)
    if len(blocks) == _TOP_PARAGRAPHS:
        blocks |= paragraph_blocks(pieces, places[: max(blocks) // 2 : -1], _BOTTOM_PARAGRAPHS)
    if common := block_filter.common_among(blocks.values()):
        gone |= {at for at, block in blocks.items() if block.key in common}
    appended = []
    if not block_filter.keeps_all and any(map(text.__contains__, SIGNS)) and (added := appended_span(text)):
        starts = [0, *accumulate(map(len, pieces))]
        inside = {at for at in places if starts[at] in added}
        if inside and block_filter.struck.isdisjoint(blocks[at].key for at in inside & blocks.keys()):
            gone |= inside
            appended = [text[added.start : added.stop]]
    if block_filter.quoted:
        everything = paragraph_blocks(pieces, places, len(places))
        quoted = [at for at, block in everything.items() if block.key in block_filter.quoted]
        span = set(range(quoted[0], quoted[-1] + 1, 2)) if quoted else set()
        # A mail that only repeats its parent is a copy of it, and no answer.
        if everything.keys() - gone - span:
            blocks = {at: block for at, block in blocks.items() if at in gone or at not in span}
            gone |= span
    if gone:
        # Each paragraph that stays keeps the break above it.
        kept = [at for at in places if at not in gone and pieces[at].strip()]
        text = "".join([(pieces[at - 1] if at != kept[0] else "\n") + pieces[at] for at in kept])
    return text, list(blocks.values()), [*map(pieces.__getitem__, gone), *appended]


def is_tag(text: str) -> bool:
    """Says whether a subject that began with this text would have it as one tag."""
    found = _TAG.fullmatch(text + " ")
    return bool(found and not REPLY_PREFIX.match(found[1]))


def _without_tags(subject: str, block_filter: BlockFilter) -> tuple[str, list[Block]]:
    """Returns the subject from after the last tag that is left out, and all of its tags."""
    tags: list[Block] = []
    start = at = 0
    while len(tags) < _MAX_TAGS and (found := _TAG.match(subject, at)) and found.end() > at:
        at = found.end()
        if not REPLY_PREFIX.match(found[1]):
            tags.append(tag := tag_block(found[1]))
            is_warning = not block_filter.keeps_all and warnings_among({at: tag}, block_filter.struck)
            if block_filter.common_among([tag]) or is_warning:
                start = at
    subject = subject[start:]
    if subject.endswith(("]", ")")) and (last := _LAST_TAG.search(subject)):
        tags.append(tag := tag_block(last[0].strip()))
        subject = subject[: last.start()] if block_filter.common_among([tag]) else subject
    return subject, tags
