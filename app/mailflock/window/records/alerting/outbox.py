"""Alerts that the webhook has yet to take.

A worker first moves an alert to the time of its next try, and only then posts it. So no other worker takes it
meanwhile, and it is tried again even if this one dies.
"""

import time
from typing import NamedTuple

from mailflock.store.change import Change
from mailflock.window.records.records import Records, time_key
from mailflock.window.stored import Window

OUTBOX = Records("outbox", int)
"""By when an alert is due and its key, the tries so far."""


class Claim(NamedTuple):
    outbox_key: bytes
    tries: int

    @property
    def alert_key(self) -> bytes:
        return self.outbox_key[8:]


def claim_due(window: Window, for_seconds: float) -> Claim | None:
    now, change = time.time(), Change()
    for key, _ in OUTBOX.page(window, b"", 1, None).items:
        if key < time_key(now) and (tries := OUTBOX.watch(window, key, change)) is not None:
            claim = Claim(time_key(now + for_seconds) + key[8:], tries + 1)
            OUTBOX.drop(change, key)
            OUTBOX.put(change, claim.outbox_key, claim.tries)
            return claim if window.commit(change) is not None else None
    return None


def settle(window: Window, claim: Claim, next_try: float | None) -> None:
    change = Change()
    if OUTBOX.watch(window, claim.outbox_key, change) is not None:
        OUTBOX.drop(change, claim.outbox_key)
        if next_try:
            OUTBOX.put(change, time_key(next_try) + claim.alert_key, claim.tries)
        window.commit(change)
