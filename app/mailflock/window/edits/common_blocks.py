"""Changing what is kept of one common block."""

from collections.abc import Callable

from mailflock.store.change import Change
from mailflock.window.records.common_blocks import COMMON_BLOCKS, CommonBlock, replace_block
from mailflock.window.stream import Stream


def edit_block(stream: Stream, key: bytes, edit: Callable[[CommonBlock | None], CommonBlock | None]) -> None:
    """None stands for a block that is not on the list."""
    for _ in stream.attempts():
        change = Change()
        before = COMMON_BLOCKS.watch(stream.window, key, change)
        replace_block(change, key, before, edit(before))
        if stream.commit(change):
            break
