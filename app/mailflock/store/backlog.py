"""What waits in a batch's backlog: the mails that joined it meanwhile, and claims on it.

A mail that finds its batch changed by another worker does not start again. It leaves a `Join` in the backlog,
which every reader counts and the next writer takes in.

A writer that lost to such mail leaves a claim. While that stands, all mail goes to the backlog, and so the
batch keeps its revision for long enough to be swept, split or merged.
"""

import struct
from enum import IntEnum

from mailflock.engine.batch import Join

_ITEM = struct.Struct(">BdIIHB?I")


class Rank(IntEnum):
    """Who writes. A writer gives way to the claim of a higher one."""

    MAIL = 0
    SWEEP = 1
    OPERATOR = 2


# A claim ends with its writer's commit, and must outlast the try. Under a flood, a split's takes seconds.
_CLAIM_SECONDS = {Rank.SWEEP: 0.2, Rank.OPERATOR: 10.0}


def packed_joins(joins: list[Join]) -> bytes:
    return b"".join([_ITEM.pack(Rank.MAIL, *each) for each in joins])


def packed_claim(rank: Rank, now: float) -> bytes:
    return _ITEM.pack(rank, now, 0, 0, 0, 0, False, 0)


def joins_in(backlog: bytes) -> list[Join]:
    return [Join(*item[1:]) for item in _ITEM.iter_unpack(backlog) if not item[0]]


def claim_in(backlog: bytes, now: float) -> int:
    """Returns the highest rank whose claim still stands."""
    items = _ITEM.iter_unpack(backlog)
    return max(
        [rank for rank, made, *_ in items if rank and abs(now - made) < _CLAIM_SECONDS[rank]], default=0
    )
