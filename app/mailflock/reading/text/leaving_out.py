"""Leaves common subject tags and logos out of a mail. `kernel/content.c` does the rest."""

import re
from itertools import islice
from operator import attrgetter
from typing import TYPE_CHECKING

from mailflock.reading.blocks import WARNING_TAG, Block, LeftOut, tag_block
from mailflock.reading.limits import MAX_PICTURE_BLOCKS
from mailflock.reading.text.content import REPLY_PREFIX

if TYPE_CHECKING:  # The sandbox uses this module, and starts faster without NumPy.
    from mailflock.reading.attachments.files import File

_MAX_TAGS = 4
_LAST_TAG = re.compile(r" [\[(][^\[(]{1,40}\Z")
_TAG = re.compile(
    r"\s*+(\[[^\]]{1,40}+\]|\([^)]{1,40}+\)|\{[^}]{1,40}+\}|<[^>]{1,40}+>|【[^】]{1,40}+】"
    r"|([*#!+=])[*#!+=]*+[^*#!+=]{1,40}+\2[*#!+=]*+"
    r"|[^\W\d][\w !-]{1,24}?(?::| -(?= ))|[A-Z]{3,20}+(?= )|[^\w\s]++(?= ))"
    r"[\s:-]*+"
)


def is_tag(text: str) -> bool:
    """Says whether a subject that began with this text would have it as one tag."""
    found = _TAG.fullmatch(text + " ")
    return bool(found and not REPLY_PREFIX.match(found[1]))


def without_tags(subject: str, left_out: LeftOut) -> tuple[str, list[Block]]:
    """Returns the subject from after the last tag that is left out, and all of its tags."""
    tags: list[Block] = []
    start = at = 0
    while len(tags) < _MAX_TAGS and (found := _TAG.match(subject, at)) and found.end() > at:
        at = found.end()
        if not REPLY_PREFIX.match(found[1]):
            tags.append(tag := tag_block(found[1]))
            is_warning = WARNING_TAG.match(tag.text) and tag.key not in left_out.struck
            if not left_out.nothing and (is_warning or tag.key in left_out.common):
                start = at
    subject = subject[start:]
    if subject.endswith(("]", ")")) and (last := _LAST_TAG.search(subject)):
        tags.append(tag := tag_block(last[0].strip()))
        subject = subject[: last.start()] if not left_out.nothing and tag.key in left_out.common else subject
    return subject, tags


def without_logos(
    files: "tuple[File, ...]", common: frozenset[bytes]
) -> "tuple[tuple[File, ...], list[Block]]":
    """Returns the files without the pictures that are common, and the blocks of the first pictures."""
    first = islice(filter(attrgetter("block"), files), MAX_PICTURE_BLOCKS)
    blocks = {file: file.block for file in first if file.block}
    gone = [file for file, block in blocks.items() if block.key in common]
    return tuple([file for file in files if file not in gone]) if gone else files, list(blocks.values())
