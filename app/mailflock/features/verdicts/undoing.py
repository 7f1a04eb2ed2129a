"""What stood on a batch before a person last changed its verdict. An undo puts back all of that.

Each such change writes its `Step` in its own commit. An undo is one too, so a second undo undoes the first.
A step ends with a merge or a split, after which it would be about other mail, and when anything but a person
gives or ends the verdict.
"""

import msgspec

from mailflock.engine.batch import LoadedBatch
from mailflock.engine.pin import Pin, Verdict
from mailflock.store.tables import Source, Table, by_time
from mailflock.store.transaction import Transaction


class Step(msgspec.Struct, frozen=True):
    time: float
    request: bytes
    """It is the same in each stream that one request has changed."""
    given_at: float | None
    """The time of the verdict that the change left, if it left one."""
    pin: Pin | None
    was_overruled: bool

    def verdict_at(self, now: float) -> Verdict | None:
        """Returns the verdict that an undo would put back."""
        verdict = self.pin and self.pin.verdict
        return verdict if verdict and verdict.stands_at(now) else None


STEPS = Table("undo", Step, dated=by_time, is_exported=False)
"""By batch."""


def add_step(
    tx: Transaction, batch_id: bytes, before: LoadedBatch, left: Verdict | None, request: bytes
) -> None:
    step = Step(tx.now, request, left.time if left else None, before.pin, before.batch.is_overruled)
    STEPS.put(tx, batch_id, step)


def end_step(tx: Transaction, loaded: LoadedBatch) -> None:
    STEPS.put(tx, loaded.batch.id, None)


def last_step(source: Source, loaded: LoadedBatch) -> Step | None:
    """Returns the change that an undo would take back, if there is one."""
    step = STEPS.get(source, loaded.batch.id)
    return step if step and step.given_at == given_at(loaded) else None


def given_at(loaded: LoadedBatch) -> float | None:
    return loaded.verdict.time if loaded.verdict else None
