"""Changing what is kept of one common block."""

from collections.abc import Callable
from dataclasses import replace

from mailflock.store.change import Change
from mailflock.store.items import ID_BYTES
from mailflock.window.ids import public_id
from mailflock.window.records.audit import Author, Event
from mailflock.window.records.common_blocks import COMMON_BLOCKS, CommonBlock, replace_block
from mailflock.window.stream import Stream

_EVENTS: dict[str | None, Event] = {"added": "block_added", "struck": "block_struck", None: "block_removed"}


def edit_block(
    stream: Stream,
    key: bytes,
    edit: Callable[[CommonBlock | None], CommonBlock | None],
    author: Author | None = None,
) -> None:
    """None stands for a block that is not on the list."""
    for _ in stream.attempts():
        change = Change()
        before = COMMON_BLOCKS.watch(stream.window, key, change)
        replace_block(change, key, before, after := edit(before))
        was, now = (each.state if each else None for each in (before, after))
        if author and was != now:
            # Its id and not its text, which erasure could not take out of the trail.
            note = f"{public_id(stream.name, key.rjust(ID_BYTES, bytes(1)))}, which was {was or 'not listed'}"
            replace(author, note=note).sign(change, b"", _EVENTS[now])
        if stream.commit(change):
            break
