"""What waits in a batch's backlog: the mails that joined it meanwhile, and claims on it.

A mail that finds its batch changed by another worker does not start again. It leaves a `Join` in the backlog,
which every reader counts and the next writer takes in.

A writer that lost to such mail leaves a claim. While that stands, all mail goes to the backlog, and so the
batch keeps its revision for long enough to be swept, split or merged.
"""

import struct
import time
from enum import IntEnum
from typing import NamedTuple

from mailflock.window import distinct
from mailflock.window.member import Member, mailbox_of

_ITEM = struct.Struct(">BdIIH??I")


class Rank(IntEnum):
    """A writer gives way to a claim of a higher one."""

    MAIL = 0
    SWEEP = 1
    OPERATOR = 2


# A claim ends with its writer's commit, and must outlast the try. Under a flood, a split's takes seconds.
_CLAIM_SECONDS = {Rank.SWEEP: 0.2, Rank.OPERATOR: 10.0}


class Join(NamedTuple):
    """As much of a mail as its batch counts."""

    time: float
    sender: int
    client: int
    recipients: int
    is_flagged: bool
    is_trapped: bool
    flagged_mailbox: int
    """Of its first recipient, if it counts as flagged and went to no trap."""

    def packed(self) -> bytes:
        return _ITEM.pack(Rank.MAIL, *self)


def join_of(member: Member) -> Join:
    sender, client = (
        distinct.hashed(member.sender or member.mail_from),
        distinct.hashed(member.client_address),
    )
    is_flagged, is_trapped = (each and not member.is_weak for each in (member.is_flagged, member.is_trapped))
    mailbox = mailbox_of(member.recipients[0]) if is_flagged and not is_trapped and member.recipients else ""
    return Join(
        member.time, sender, client, len(member.recipients), is_flagged, is_trapped, distinct.hashed(mailbox)
    )


def joins_in(backlog: bytes) -> list[Join]:
    return [Join(*item[1:]) for item in _ITEM.iter_unpack(backlog) if not item[0]]


def new_claim(rank: Rank) -> bytes:
    return _ITEM.pack(rank, time.time(), 0, 0, 0, False, False, 0)


def claims_in(backlog: bytes) -> bytes:
    return b"".join(
        [backlog[at : at + _ITEM.size] for at in range(0, len(backlog), _ITEM.size) if backlog[at]]
    )


def claim_on(backlog: bytes) -> Rank:
    """The highest that still stands. One from a host whose clock runs ahead does not stand for longer."""
    now, claims = time.time(), _ITEM.iter_unpack(claims_in(backlog))
    return Rank(max((rank for rank, made, *_ in claims if abs(now - made) < _CLAIM_SECONDS[rank]), default=0))
