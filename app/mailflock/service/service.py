"""The detector as one worker process runs it: behind a bounded executor."""

import asyncio
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import TypeVar

from mailflock.detector import Detector
from mailflock.errors import InputError, MailflockError, OverloadError
from mailflock.pipeline.assignment import Assignment
from mailflock.pipeline.submission import Submission
from mailflock.service.mail_queue import MailQueue
from mailflock.service.metrics import Metrics
from mailflock.settings import Settings

Result = TypeVar("Result")
Read = Callable[[], Submission | InputError]
Outcome = Assignment | MailflockError

# Enough that one large mail or slow query does not hold up the rest; more would only contend.
_THREADS = 4
# About half a second of work. Past it, a quick refusal serves a client better than a late answer.
_MAX_WAITING = 256
# Bodies held at once may be as large as this many of the largest: one for each thread.
_MAX_BODIES = _THREADS
# A larger mail gets a thread of its own, so that none waits behind it.
_MAX_QUEUED_BYTES = 256 * 1024


class Service:
    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.detector = Detector(settings)
        self.streams = [self.detector.stream(name) for name in dict.fromkeys(settings.streams)]
        self.metrics = Metrics(self.streams)
        self._executor = ThreadPoolExecutor(_THREADS, "detector")
        self._queues = {
            name: MailQueue(self._executor, partial(self._take, name)) for name in settings.streams
        }
        self._waiting = 0
        self._free_bytes = _MAX_BODIES * json_room(settings.max_mail_bytes)

    async def run(self, work: Callable[[], Result], *, may_shed: bool = True) -> Result:
        """All that touches the store or reads a mail goes through here, off the event loop."""
        if may_shed:
            self.shed_unless_room_for(0)
        self._waiting += 1
        try:
            return await asyncio.get_running_loop().run_in_executor(self._executor, work)
        finally:
            self._waiting -= 1

    async def submit(self, read: Read, size: int, stream: str, *, dry_run: bool = False) -> Outcome:
        """`read` makes the submission from so many bytes, off the event loop."""
        if dry_run or size > _MAX_QUEUED_BYTES:
            return await self.run(lambda: next(self._take(stream, [read], dry_run=dry_run)))
        self.shed_unless_room_for(0)
        self._waiting += 1
        try:
            return await self._queues[stream].submit(read)
        finally:
            self._waiting -= 1

    def _take(self, stream: str, reads: Iterable[Read], *, dry_run: bool = False) -> Iterator[Outcome]:
        for _, outcome in self.detector.pipeline.run((read() for read in reads), stream, dry_run=dry_run):
            yield outcome

    def shed_unless_room_for(self, body_bytes: int) -> None:
        if self._waiting >= _MAX_WAITING or body_bytes > self._free_bytes:
            self.metrics.shed.inc()
            raise OverloadError("the service is overloaded")

    def hold(self, body_bytes: int) -> None:
        self.shed_unless_room_for(body_bytes)
        self._free_bytes -= body_bytes

    def release(self, body_bytes: int) -> None:
        self._free_bytes += body_bytes

    def close(self) -> None:
        self._executor.shutdown()
        self.detector.close()


def json_room(max_mail_bytes: int) -> int:
    """The largest form in which a mail comes. Base64 and escapes make it longer, and it has an envelope."""
    return max_mail_bytes * 3 // 2 + 2**20
