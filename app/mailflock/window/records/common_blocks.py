"""The blocks that a stream has in common, and those that an operator has struck from them.

Each has a record, and a mark under its key in the index. So the look-up that a mail makes anyway says which
of its blocks are common, and no worker can go by an old list.
"""

import time
from typing import Literal

import msgspec

from mailflock.store.change import Change, Posting
from mailflock.store.items import ID_BYTES
from mailflock.window import sort_keys
from mailflock.window.records.records import Records
from mailflock.window.stored import Window

State = Literal["learned", "added", "struck"]

# Of those learned. Past it, the ones that were seen longest ago go first.
MAX_LEARNED = 10_000
UNSEEN_DAYS = 30
_MAX_TEXT_CHARS = 500
_STEP = 100
_DAY_BYTES = 3
_COMMON, _STRUCK = b"\xffcomm", b"\xffstruck\xff"


class CommonBlock(msgspec.Struct, frozen=True):
    state: State
    since: float
    last_seen: int
    """In days since 1970."""
    text: str = ""
    """Empty where none may be stored."""
    by: str = ""
    """The operator who added or struck it."""
    mail_id: bytes = b""
    """Of the mail that it was learned from."""
    addresses: tuple[str, ...] = ()
    """Digests of that mail's, for erasure."""


COMMON_BLOCKS = Records("common-block", CommonBlock)


def today() -> int:
    return int(time.time() // 86400)


def kept_text(text: str) -> str:
    return " ".join(text.split())[:_MAX_TEXT_CHARS]


def is_common(posting: bytes) -> bool:
    return _COMMON in posting


def is_struck(posting: bytes) -> bool:
    return _STRUCK in posting


def is_marked(posting: bytes) -> bool:
    return _COMMON in posting or _STRUCK in posting


def seen_before_today(posting: bytes) -> bool:
    return is_common(posting) and int.from_bytes(posting.partition(_COMMON)[2][:_DAY_BYTES]) < today()


def replace_block(change: Change, key: bytes, before: CommonBlock | None, after: CommonBlock | None) -> None:
    """`before` must have been read with `watch`."""
    if before:
        change.postings.append(Posting(key, _mark(before), 0))
        change.drop_entries += _entries(key, before)
    if after:
        # The mark takes the place of the batches that were seen with it.
        change.postings.append(Posting(key, _mark(after), 1))
        change.put_entries += _entries(key, after)
        COMMON_BLOCKS.put(change, key, after)
    else:
        COMMON_BLOCKS.drop(change, key)


def forget_unseen(window: Window) -> bool:
    """Some learned blocks that are too old or too many. True if there may be more."""
    start, end = sort_keys.LAST_SEEN, sort_keys.end_of(sort_keys.LAST_SEEN)
    if not (oldest := window.page(start, end, _STEP)):
        return False
    excess = window.count_between([start, end])[0] - MAX_LEARNED
    cutoff = start + (today() - UNSEEN_DAYS).to_bytes(_DAY_BYTES)
    due, change = [entry for at, entry in enumerate(oldest) if at < excess or entry < cutoff], Change()
    for entry in due:
        key = entry[len(cutoff) :]
        if (block := COMMON_BLOCKS.watch(window, key, change)) and _entries(key, block) == [entry]:
            replace_block(change, key, block, None)
    if due:
        window.commit(change)
    return len(due) == _STEP


def _mark(block: CommonBlock) -> bytes:
    """As long as the id of a batch."""
    return _STRUCK if block.state == "struck" else _COMMON + block.last_seen.to_bytes(ID_BYTES - len(_COMMON))


def _entries(key: bytes, block: CommonBlock) -> list[bytes]:
    """What an operator has said does not age."""
    return (
        [sort_keys.LAST_SEEN + block.last_seen.to_bytes(_DAY_BYTES) + key] if block.state == "learned" else []
    )
