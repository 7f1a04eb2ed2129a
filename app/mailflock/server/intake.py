"""One stream's mail in one worker. REST, bulk posts and the milter share one queue to the store."""

import asyncio
import dataclasses
from collections.abc import AsyncIterator, Iterable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from itertools import islice
from typing import cast

from mailflock.errors import InputError, StoreError
from mailflock.pipeline.admission import Entrant
from mailflock.pipeline.assignment import NotRecordedError, Outcome
from mailflock.pipeline.pipeline import Pipeline, outage_in
from mailflock.pipeline.submission import Submission
from mailflock.reading.reading import read_in_groups
from mailflock.server.lanes import Lanes, Read
from mailflock.server.late_records import LateRecords
from mailflock.server.mail_queue import MailQueue
from mailflock.server.metrics import Metrics
from mailflock.window.member import Ruling

# A group takes some tens of milliseconds at most. After this long, its commit is taken to be stuck.
_STUCK_SECONDS = 0.25
# Of a bulk post.
_OUTAGE_SECONDS, _RETRY_SECONDS, _REFUSED_AT_ONCE = 5, 0.1, 500

Groups = Iterator[list[Entrant | InputError]]


class Intake:
    def __init__(self, pipeline: Pipeline, stream: str, metrics: Metrics) -> None:
        self._pipeline, self._stream = pipeline, stream
        self._count = partial(metrics.count, stream)
        self.is_stopping = False
        self._lanes = Lanes(pipeline, stream)
        self._bulk = MailQueue(_next_groups, most=1)
        self._recording = MailQueue[Entrant, Outcome](partial(pipeline.admit, stream=stream))
        self._deciding = MailQueue[Entrant, Outcome](partial(pipeline.admit, stream=stream, dry_run=True))
        self._late = LateRecords(stream, self._recording, metrics)

    async def post(self, read: Read, size: int, *, dry_run: bool = False) -> Outcome:
        """An assignment is committed, unless it is that of a dry run."""
        found = await self._lanes.entrant(read, size)
        queue = self._deciding if dry_run else self._recording
        outcome = found if isinstance(found, InputError) else await queue.result_for(found)
        return outcome if dry_run else self._count(outcome)

    async def post_all(self, items: Iterable[Submission | InputError]) -> AsyncIterator[list[Outcome]]:
        """A group at a time, and behind single mails. After a long outage, the rest do not try the store."""
        unread, outage = iter(items), cast(StoreError | None, None)
        groups = self._in_groups(
            iter(lambda: None if outage or self.is_stopping else next(unread, None), None)
        )
        while group := await self._bulk.result_for(groups):
            entrants = [each for each in group if isinstance(each, Entrant)]
            recorded = iter([outage] * len(entrants) if outage else await self._recorded(entrants))
            outcomes = [self._count(next(recorded) if isinstance(each, Entrant) else each) for each in group]
            outage = outage or outage_in(outcomes)
            yield outcomes
        refusal = outage or StoreError("the service is stopping, so this mail was not stored")
        while rest := await asyncio.to_thread(
            lambda: [
                each if isinstance(each, InputError) else refusal for each in islice(unread, _REFUSED_AT_ONCE)
            ]
        ):
            yield list(map(self._count, rest))

    async def decide(self, read: Read, size: int, seconds: float, otherwise: Ruling) -> Outcome:
        """An assignment stands even if it is not committed yet. It is then recorded later.

        Raises `TimeoutError` if there is none in time, and the mail server must then be told `otherwise`.
        """
        deadline = asyncio.get_running_loop().time() + seconds
        async with asyncio.timeout_at(deadline):
            entrant = await self._lanes.entrant(read, size)
        if isinstance(entrant, InputError):
            return self._count(entrant)
        recording = self._recording.submit(entrant)
        try:
            await self._wait_for_record(recording, deadline - seconds / 2)
            if not (recording.done() or entrant.answer.proposed):
                await self._wait_for_decision(entrant, recording, deadline)
        finally:
            told = entrant.answer.tell(otherwise)
            if not recording.done() or isinstance(recording.result(), NotRecordedError):
                self._late.follow(entrant, recording)
        if recording.done() and not isinstance(outcome := recording.result(), NotRecordedError):
            return self._count(outcome)
        if not told:
            raise TimeoutError
        return self._count(dataclasses.replace(told, alert_id=None))

    async def finish(self) -> None:
        await self._late.finish(self._pipeline.settings.store_timeout)

    def close(self) -> None:
        for each in (self._lanes, self._bulk, self._recording, self._deciding):
            each.close()

    async def _recorded(self, entrants: list[Entrant]) -> list[Outcome]:
        """Waits out a restart or a failover. A commit whose answer was lost is not made again."""
        outcomes = list(
            await asyncio.gather(*(self._recording.submit(each, is_urgent=False) for each in entrants))
        )
        now, window = asyncio.get_running_loop().time, self._pipeline.stream(self._stream).window
        deadline = now() + _OUTAGE_SECONDS
        while outage_in(outcomes) and now() < deadline and not self.is_stopping:
            await asyncio.sleep(_RETRY_SECONDS)
            failed = {
                entrants[at].member.id: at for at, each in enumerate(outcomes) if isinstance(each, StoreError)
            }
            with suppress(StoreError):
                for member in await asyncio.to_thread(window.mails, list(failed)):
                    at = failed.pop(member.id)
                    outcomes[at] = entrants[at].answer.proposed or outcomes[at]
                again = {at: self._recording.submit(entrants[at], is_urgent=False) for at in failed.values()}
                for at, recording in again.items():
                    outcomes[at] = await recording
        return outcomes

    async def _wait_for_record(self, recording: asyncio.Future[Outcome], until: float) -> None:
        now = asyncio.get_running_loop().time
        while (
            not recording.done()
            and (left := min(_STUCK_SECONDS - self._recording.busy_for, until - now())) > 0
        ):
            await asyncio.wait([recording], timeout=left)

    async def _wait_for_decision(
        self, entrant: Entrant, recording: asyncio.Future[Outcome], until: float
    ) -> None:
        """From a dry run, which needs only reads, or from the queue if that moves first."""
        deciding, now = self._deciding.submit(entrant), asyncio.get_running_loop().time
        try:
            await asyncio.wait(
                [recording, deciding], timeout=until - now(), return_when=asyncio.FIRST_COMPLETED
            )
            if not entrant.answer.proposed:
                await asyncio.wait([recording], timeout=until - now())
        finally:
            self._deciding.withdraw(deciding)
            deciding.cancel()

    def _in_groups(self, items: Iterable[Submission | InputError]) -> Groups:
        settings, common = self._pipeline.settings, self._pipeline.stream(self._stream).likely_common
        for group in read_in_groups(items, settings.max_mail_bytes, common):
            yield [each if isinstance(each, InputError) else Entrant.of(each, settings) for each in group]


def _next_groups(posts: Sequence[Groups]) -> list[list[Entrant | InputError]]:
    return [next(each, []) for each in posts]
