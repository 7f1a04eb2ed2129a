"""Keeping track of the mails that the mail server was told about before they were recorded.

They wait in this worker's queue, as the store is what fails. The mail server never lets go of held mail by
itself, so each hold's queue id is also logged, in case the worker ends first.
"""

import asyncio
import logging
from contextlib import suppress

from mailflock.admission.arrival import Arrival, Assignment
from mailflock.display import for_log
from mailflock.errors import MailflockError, StoreError
from mailflock.server.metrics import Metrics

log = logging.getLogger("mailflock")

# Of holds, and again of other mails. One takes about 5 KB.
MAX_WAITING = 10_000
_LEVELS = {"delayed": logging.WARNING, "recorded": logging.INFO, "lost": logging.ERROR}


class LateRecords:
    def __init__(self, stream: str, metrics: Metrics) -> None:
        self._stream, self._metrics = stream, metrics
        self._holds: dict[bytes, Arrival] = {}
        self._others: dict[bytes, Arrival] = {}
        self.is_ending = False

    def add(self, arrival: Arrival) -> bool:
        """Says whether there is room for one more mail to wait."""
        self._note(arrival, "delayed")
        if len(waiting := self._like(arrival)) >= MAX_WAITING:
            self._note(arrival, "lost")
            return False
        waiting[arrival.member.id] = arrival
        return True

    def end(self, arrival: Arrival, outcome: Assignment | Exception) -> None:
        """Notes that a mail was recorded, or that it never will be."""
        if self._like(arrival).pop(arrival.member.id, None):
            self._note(arrival, "recorded" if isinstance(outcome, Assignment) else "lost")
        if isinstance(outcome, Assignment) and outcome.alert_id:
            self._metrics.count_alert(self._stream)
        elif not isinstance(outcome, Assignment | MailflockError):
            log.error("cannot record a mail", exc_info=outcome)

    async def finish(self, seconds: float) -> None:
        """Waits that long at most for each mail's last try."""
        self.is_ending = True
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                while self._holds or self._others:
                    await asyncio.sleep(0.02)
        for arrival in [*self._holds.values(), *self._others.values()]:
            self.end(arrival, StoreError())

    def _like(self, arrival: Arrival) -> dict[bytes, Arrival]:
        return self._holds if arrival.told and arrival.told.action == "hold" else self._others

    def _note(self, arrival: Arrival, state: str) -> None:
        action = arrival.told.action if arrival.told else ""
        self._metrics.late_records.labels(self._stream, action, state).inc()
        if action == "hold" and (told := arrival.proposed):
            line = "the record of a hold is %s queue_id=%s server=%s batch=%s"
            names = (for_log(each or "-") for each in (arrival.member.queue_id, arrival.member.server))
            log.log(_LEVELS[state], line, "made" if state == "recorded" else state, *names, told.batch_id)
