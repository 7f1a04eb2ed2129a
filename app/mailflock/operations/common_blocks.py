"""What an operator says of a stream's common blocks: that one is common, that it is not, or nothing."""

import time
from typing import Literal

from msgspec.structs import replace

from mailflock.errors import InputError, NotFoundError
from mailflock.reading.blocks import Block, domain_block, paragraph_block, tag_block
from mailflock.reading.shapes import domain_of
from mailflock.window.edits.common_blocks import edit_block
from mailflock.window.records.audit import Author
from mailflock.window.records.common_blocks import (
    COMMON_BLOCKS,
    CommonBlock,
    kept_text,
    today,
)
from mailflock.window.stream import Stream

TypedKind = Literal["text", "subject_tag", "link_domain"]


def block_typed(kind: TypedKind, text: str) -> Block:
    text = text.strip().removeprefix("\ufeff")
    if kind == "text":
        if "\n\n" in "\n".join(map(str.strip, text.splitlines())):
            raise InputError("this text has an empty line; add each paragraph on its own")
        block = paragraph_block(text)
    elif kind == "subject_tag":
        block = tag_block(text) if text else None
    else:
        block = domain_block(domain) if "." in (domain := domain_of(text)) and " " not in domain else None
    if not block:
        wanted = {"text": "a paragraph of 8 to 4,000 letters", "link_domain": "a domain, such as example.org"}
        raise InputError(f"this is not {wanted.get(kind, 'a subject tag, such as [EXTERNAL]')}")
    return block


def add(stream: Stream, block: Block, author: Author, *, keep_text: bool) -> CommonBlock:
    text = kept_text(block.text) if keep_text else ""
    added = CommonBlock("added", time.time(), today(), text, author.name)
    edit_block(stream, block.key, lambda _: added, author)
    return added


def strike(stream: Stream, key: bytes, author: Author) -> CommonBlock:
    """It counts as a mail's own again, and is not learned a second time."""
    struck = replace(_listed(stream, key), state="struck", since=time.time(), by=author.name)
    edit_block(
        stream, key, lambda now: now and replace(struck, last_seen=now.last_seen, text=now.text), author
    )
    return struck


def forget(stream: Stream, key: bytes, author: Author) -> None:
    """The stream may learn it again."""
    _listed(stream, key)
    edit_block(stream, key, lambda _: None, author)


def _listed(stream: Stream, key: bytes) -> CommonBlock:
    if not (block := COMMON_BLOCKS.get(stream.window, key)):
        raise NotFoundError("this stream has no such common block")
    return block
