"""Mails that the mail server was told about before they were recorded. They are tried until they are.

They wait in this worker's memory, as the store is what fails. The mail server never lets go of held mail by
itself, so each hold's queue id is also logged, in case the worker ends first.
"""

import asyncio
import logging
from collections import deque
from contextlib import suppress

from mailflock.pipeline.admission import Entrant
from mailflock.pipeline.assignment import Assignment, NotRecordedError, Outcome
from mailflock.pipeline.groups import GROUP_MAILS
from mailflock.reading.reading import without_raw
from mailflock.server.inert import inert
from mailflock.server.mail_queue import MailQueue
from mailflock.server.metrics import Metrics

log = logging.getLogger("mailflock")

# Of holds, and again of other mails. One takes about 5 KB.
MAX_WAITING = 10_000
_PAUSE_SECONDS = 1
_LEVELS = {"delayed": logging.WARNING, "recorded": logging.INFO, "lost": logging.ERROR}


class LateRecords:
    def __init__(self, stream: str, queue: MailQueue[Entrant, Outcome], metrics: Metrics) -> None:
        self._stream, self._queue, self._metrics = stream, queue, metrics
        self._holds: deque[Entrant] = deque()
        self._others: deque[Entrant] = deque()
        self._under_way: dict[asyncio.Future[Outcome], Entrant] = {}
        self._trying: asyncio.Task[None] | None = None
        self._is_ending = asyncio.Event()

    def follow(self, entrant: Entrant, recording: asyncio.Future[Outcome]) -> None:
        """Takes over from the front end, which has given its answer."""
        entrant = entrant._replace(reading=without_raw(entrant.reading))
        self._note(entrant, "delayed")
        if self._queue.withdraw(recording):
            self._keep(entrant)
        else:
            self._watch(entrant, recording)

    async def finish(self, seconds: float) -> None:
        """One last try."""
        self._is_ending.set()
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                if self._under_way:
                    await asyncio.wait(self._under_way)
                if self._trying:
                    await self._trying
        for entrant in (*self._under_way.values(), *self._holds, *self._others):
            self._note(entrant, "lost")
        self._under_way.clear()

    def _watch(self, entrant: Entrant, recording: asyncio.Future[Outcome]) -> None:
        self._under_way[recording] = entrant
        recording.add_done_callback(self._settle)

    def _settle(self, recording: asyncio.Future[Outcome]) -> None:
        if not (entrant := self._under_way.pop(recording, None)):
            return
        if fault := recording.exception():
            log.error("cannot record a mail", exc_info=fault)
        outcome = fault or recording.result()
        if isinstance(outcome, NotRecordedError):
            self._keep(entrant)
        elif isinstance(outcome, Assignment):
            self._note(entrant, "recorded")
            self._metrics.count_alert(self._stream, outcome)
        else:
            self._note(entrant, "lost")

    def _keep(self, entrant: Entrant) -> None:
        waiting = self._holds if _action(entrant) == "hold" else self._others
        if len(waiting) >= MAX_WAITING:
            self._note(entrant, "lost")
            return
        waiting.append(entrant)
        if not self._trying or self._trying.done():
            self._trying = asyncio.create_task(self._try_all())

    async def _try_all(self) -> None:
        has_failed = True
        while waiting := self._holds or self._others:
            is_last_try = self._is_ending.is_set()
            if has_failed:
                with suppress(TimeoutError):
                    await asyncio.wait_for(self._is_ending.wait(), _PAUSE_SECONDS)
            group = [waiting.popleft() for _ in range(min(GROUP_MAILS, len(waiting)))]
            tries = [self._queue.submit(each, is_urgent=False) for each in group]
            for entrant, recording in zip(group, tries, strict=True):
                self._watch(entrant, recording)
            await asyncio.wait(tries)
            has_failed = any(
                each.exception() or isinstance(each.result(), NotRecordedError) for each in tries
            )
            if has_failed and is_last_try:
                return

    def _note(self, entrant: Entrant, state: str) -> None:
        self._metrics.late_records.labels(self._stream, _action(entrant), state).inc()
        if _action(entrant) == "hold" and (told := entrant.answer.proposed):
            member, level = entrant.member, _LEVELS[state]
            line = "the record of a hold is %s queue_id=%s server=%s batch=%s"
            names = (inert(each or "-") for each in (member.queue_id, member.server))
            log.log(level, line, "made" if state == "recorded" else state, *names, told.batch_id)


def _action(entrant: Entrant) -> str:
    return entrant.answer.told.action if entrant.answer.told else ""
