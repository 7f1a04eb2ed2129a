"""Alerts that have yet to go out, to the webhook or by mail.

A worker first moves an alert to the time of its next try, and only then sends it. So no other worker takes it
meanwhile, and it is tried again even if this one dies.
"""

from collections.abc import Sequence
from enum import Enum
from typing import NamedTuple

from mailflock.engine.ids import ID_BYTES
from mailflock.features.alerts.alerts import ALERTS, Alert, Standing, standing_of
from mailflock.settings import Settings
from mailflock.store.sort_keys import RECORDS, new_key, time_key
from mailflock.store.stream import Stream
from mailflock.store.tables import Source, Table
from mailflock.store.transaction import Transaction

# The pause doubles from try to try, up to an hour. That makes about a day of tries.
_FIRST_PAUSE, _LONGEST_PAUSE, MOST_TRIES = 2, 3600, 35

OUTBOX = Table("outbox", int)
"""By its way, when an alert is due and its key, the tries so far."""


class Way(Enum):
    """Each value is how the keys of that way start. A time starts with a zero byte, so they do not mix."""

    WEBHOOK = b""
    MAIL = b"m"


class Delivery(NamedTuple):
    way: Way
    outbox_key: bytes
    tries: int

    @property
    def alert_key(self) -> bytes:
        return self.outbox_key[-ID_BYTES:]

    def standing_in(self, stream: Stream) -> Standing | None:
        """Returns the alert as it stands now, or None if it was erased meanwhile."""
        alert = ALERTS.get(stream, self.alert_key)
        return standing_of(stream, self.alert_key, alert) if alert else None


def add_alert(tx: Transaction, alert: Alert, settings: Settings) -> bytes:
    """Stores an alert, queues it for each way that is switched on, and returns its key."""
    ALERTS.add(tx, key := new_key(alert.time), alert)
    for way, is_on in ((Way.WEBHOOK, settings.webhook_url), (Way.MAIL, settings.alert_to)):
        if is_on:
            OUTBOX.add(tx, way.value + time_key(alert.time) + key, 0)
    return key


def count_waiting(source: Source, way: Way, *, only_due: bool = False) -> int:
    start = RECORDS + OUTBOX.prefix + way.value
    return source.window.count_between([start, start + (time_key(source.now) if only_due else b"\x01")])[0]


def take_due(stream: Stream, way: Way, most: int, for_seconds: float) -> list[Delivery]:
    """Returns the alerts that have been due longest, which no other worker takes for that many seconds."""

    def plan(tx: Transaction) -> list[Delivery]:
        taken = []
        for key, tries in OUTBOX.page(tx, way.value, most).items:
            if key < way.value + time_key(tx.now):
                taken.append(_put_off(tx, Delivery(way, key, tries + 1), for_seconds))
        return taken

    return stream.transact(plan)


def end_deliveries(stream: Stream, deliveries: Sequence[Delivery], *, have_failed: bool) -> None:
    """Takes alerts out of the outbox. Those that have failed stay for another try, if they have one left."""

    def plan(tx: Transaction) -> None:
        waiting = OUTBOX.get_all(tx, [each.outbox_key for each in deliveries])
        for each in deliveries:
            if each.outbox_key in waiting and have_failed and each.tries < MOST_TRIES:
                _put_off(tx, each, min(_FIRST_PAUSE << each.tries - 1, _LONGEST_PAUSE))
            else:
                OUTBOX.put(tx, each.outbox_key, None)

    stream.transact(plan)


def _put_off(tx: Transaction, delivery: Delivery, seconds: float) -> Delivery:
    key = delivery.way.value + time_key(tx.now + seconds) + delivery.alert_key
    OUTBOX.put(tx, delivery.outbox_key, None)
    OUTBOX.put(tx, key, delivery.tries)
    return delivery._replace(outbox_key=key)
