"""Corrections as training data, which is kept until it is withdrawn or erased."""

import time
from collections.abc import Iterable
from typing import Literal

import msgspec

from mailflock.store.change import Change
from mailflock.window.member import Member
from mailflock.window.records.audit import Author
from mailflock.window.records.records import Records, new_key

Kind = Literal["merge", "split", "confirm"]
# Of each side.
_MOST_MAILS = 20


class Correction(msgspec.Struct, frozen=True):
    """A merge says that each of `mails` belongs with each of `others`, and a split that none does.

    A confirmation has no `others`, and says that `mails` belong together. A split does not say so: it may
    take out mails that have nothing in common.
    """

    kind: Kind
    time: float
    by: str
    note: str
    batch_id: bytes
    other_batch_id: bytes
    mails: tuple[Member, ...]
    others: tuple[Member, ...]


CORRECTIONS = Records("correction", Correction)
"""Oldest first."""


class _Sides(msgspec.Struct):
    batch_id: bytes
    other_batch_id: bytes


SIDES = Records("correction", _Sides)
"""The same records, without the cost of their mails."""


def add_correction(
    change: Change, kind: Kind, author: Author, *sides: tuple[bytes, Iterable[Member]]
) -> bytes:
    """Each side is a batch's id and some of its mails. Returns the correction's key."""
    ids = [batch_id for batch_id, _ in sides] + [b""]
    mails = [
        tuple({each.id: each.frozen() for each in side}.values())[-_MOST_MAILS:] for _, side in sides
    ] + [()]
    now = time.time()
    key = new_key(now)
    CORRECTIONS.put(
        change, key, Correction(kind, now, author.name, author.note, ids[0], ids[1], mails[0], mails[1])
    )
    return key


def withdrawing(key: bytes, correction: Correction, author: Author) -> Change:
    change = CORRECTIONS.dropping(key)
    author.sign(change, correction.batch_id, "withdrawn", other_batch_id=correction.other_batch_id)
    return change
