"""Alerts that the webhook has yet to take.

A worker first moves an alert to the time of its next try, and only then posts it. So no other worker takes it
meanwhile, and it is tried again even if this one dies.
"""

from typing import NamedTuple

from mailflock.store.sort_keys import time_key
from mailflock.store.stream import Stream
from mailflock.store.tables import Table
from mailflock.store.transaction import Transaction

OUTBOX = Table("outbox", int)
"""By when an alert is due and its key, the tries so far."""


class Delivery(NamedTuple):
    outbox_key: bytes
    tries: int

    @property
    def alert_key(self) -> bytes:
        return self.outbox_key[8:]


def take_due(stream: Stream, for_seconds: float) -> Delivery | None:
    """Returns the alert that has been due longest, which no other worker takes for that many seconds."""

    def plan(tx: Transaction) -> Delivery | None:
        for key, tries in OUTBOX.page(tx, b"", 1).items:
            if key < time_key(tx.now):
                taken = Delivery(time_key(tx.now + for_seconds) + key[8:], tries + 1)
                OUTBOX.put(tx, key, None)
                OUTBOX.put(tx, *taken)
                return taken
        return None

    return stream.transact(plan)


def end_delivery(stream: Stream, delivery: Delivery, pause: float | None) -> None:
    """Takes an alert out of the outbox, or with `pause` has it tried again after that."""

    def plan(tx: Transaction) -> None:
        if OUTBOX.get(tx, delivery.outbox_key) is not None:
            OUTBOX.put(tx, delivery.outbox_key, None)
            if pause:
                OUTBOX.put(tx, time_key(tx.now + pause) + delivery.alert_key, delivery.tries)

    stream.transact(plan)
