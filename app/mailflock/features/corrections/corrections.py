"""Corrections as training data, which is kept until it is withdrawn or erased, and confirming a batch."""

from collections.abc import Callable, Iterable
from functools import partial
from typing import Literal

import msgspec
from msgspec.structs import replace

from mailflock.engine.batch import LoadedBatch, id_in
from mailflock.engine.ids import public_id
from mailflock.engine.member import Member
from mailflock.engine.pin import Pin
from mailflock.errors import InputError, NotFoundError
from mailflock.features.audit.idempotency import change_once
from mailflock.features.audit.trail import Author, Entry
from mailflock.store.queries import ALIASES, Alias, find_batch
from mailflock.store.sort_keys import new_key
from mailflock.store.stream import Stream
from mailflock.store.tables import Table
from mailflock.store.transaction import Transaction

CorrectionKind = Literal["merge", "split", "confirm"]
# Of each side.
_MOST_MAILS = 20


class Correction(msgspec.Struct, frozen=True):
    """A merge says that each of `mails` belongs with each of `others`, and a split that none does.

    A confirmation has no `others`, and says that `mails` belong together. A split does not say so: it may
    take out mails that have nothing in common.
    """

    kind: CorrectionKind
    time: float
    by: str
    note: str
    batch_id: bytes
    other_batch_id: bytes
    mails: tuple[Member, ...]
    others: tuple[Member, ...]

    def edited(self, edit: Callable[[Member], Member | None]) -> "Correction | None":
        """Returns it with each mail edited or taken out, or None if that leaves one of its sides empty."""
        mails, others = (tuple(filter(None, map(edit, side))) for side in (self.mails, self.others))
        return (
            replace(self, mails=mails, others=others)
            if mails and (others or self.kind == "confirm")
            else None
        )


CORRECTIONS = Table(
    "correction", Correction, without_text=lambda each: each.edited(Member.without_text) or each
)
"""By the time at which each was made."""


class _Sides(msgspec.Struct):
    batch_id: bytes
    other_batch_id: bytes


# The same records, without the cost of decoding their mails.
_SIDES = Table(CORRECTIONS.name, _Sides)


def add_correction(
    tx: Transaction, kind: CorrectionKind, author: Author, *sides: tuple[bytes, Iterable[Member]]
) -> bytes:
    """Stores a correction and returns its key. Each side is a batch's id and some of its mails."""
    ids = [batch_id for batch_id, _ in sides] + [b""]
    mails = [
        tuple({each.id: each.frozen() for each in side}.values())[-_MOST_MAILS:] for _, side in sides
    ] + [()]
    key = new_key(tx.now)
    CORRECTIONS.add(
        tx, key, Correction(kind, tx.now, author.name, author.note, ids[0], ids[1], mails[0], mails[1])
    )
    return key


def corrected_pin(loaded: LoadedBatch) -> Pin:
    return replace((loaded.pin or Pin()).including(loaded.exemplars), corrected=True).within_bounds()


def confirm(stream: Stream, batch_id: bytes, author: Author) -> bytes:
    """Says that a batch is right as it is, and returns the correction's key."""

    def plan(tx: Transaction, loaded: LoadedBatch) -> Entry:
        if len(set(map(id_in, mails := loaded.pinned + loaded.exemplars))) < 2:
            raise InputError("a batch of one mail says nothing about what belongs together")
        tx.put_batch(loaded.with_pin(corrected_pin(loaded)))
        key = add_correction(tx, "confirm", author, (loaded.batch.id, mails))
        return author.sign(tx, "confirmed", loaded.batch.id, correction=key)

    return change_once(stream, author, [batch_id], plan).correction


def withdraw(stream: Stream, key: bytes, author: Author) -> None:
    def plan(tx: Transaction) -> Correction:
        if not (correction := CORRECTIONS.get(tx, key)):
            raise NotFoundError(f"there is no correction {public_id(stream.name, key)!r}")
        CORRECTIONS.put(tx, key, None)
        author.sign(tx, "withdrawn", correction.batch_id, other_batch_id=correction.other_batch_id)
        return correction

    withdrawn = stream.transact(plan)
    unpin_uncorrected(stream, [withdrawn.batch_id, withdrawn.other_batch_id])


def unpin_uncorrected(stream: Stream, batch_ids: Iterable[bytes]) -> None:
    """Unpins those of the batches that have no verdict, and that no correction names any more."""
    named = {each for _, sides in _SIDES.scan(stream) for each in (sides.batch_id, sides.other_batch_id)}

    def plan(batch_id: bytes, tx: Transaction) -> None:
        loaded = find_batch(tx, batch_id)
        if loaded and (pin := loaded.pin) and pin.corrected and named.isdisjoint(loaded.ids):
            tx.put_batch(loaded.with_pin(replace(pin, corrected=False)))
            for each in () if pin.verdict else pin.merged:
                ALIASES.put(tx, each, Alias(loaded.batch.id, tx.now))

    for each in batch_ids:
        stream.transact(partial(plan, each))
