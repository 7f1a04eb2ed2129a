"""The detector as one worker process runs it: off the event loop, and within limits."""

import asyncio
from collections.abc import Awaitable, Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from mailflock.admission.arrival import Assignment
from mailflock.detector import Detector
from mailflock.engine.member import Ruling
from mailflock.errors import OverloadError, StoreError
from mailflock.server.health import Health
from mailflock.server.intake import SMALL_BYTES, Ending, Intake, Submit
from mailflock.server.metrics import Metrics
from mailflock.server.readers import Readers
from mailflock.settings import Settings

Result = TypeVar("Result")

# For all but mail. Enough that one slow query does not hold up the rest; more would only contend.
_THREADS = 4
# Of HTTP requests. About half a second of work: past it, a quick refusal is better than a late answer.
_MAX_WAITING = 256
# HTTP bodies held at once may be as large as this many of the largest.
_MAX_BODIES = 4
# More, which only the milter's small mails may use.
_KEPT_FOR_SMALL_MAILS = 16 * 1024 * 1024
# A load balancer does not wait long.
_WRITE_CHECK_SECONDS = 0.5
_UNSCANNED = Ruling("allow", "unscanned:deadline")


class Service:
    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.detector = Detector(settings)
        self.streams = list(self.detector.streams.values())
        self.started_at = self.detector.models.now
        self.health = Health(self.detector, self.streams)
        self.metrics = Metrics(self.streams, self.health)
        self._readers = Readers()
        self.intakes = {
            each.name: Intake(self.detector.admission, each, self._readers, self.metrics)
            for each in self.streams
        }
        self._executor = ThreadPoolExecutor(_THREADS, "detector")
        self._waiting = 0
        self._kept_for_milter = settings.max_mail_bytes + _KEPT_FOR_SMALL_MAILS
        self._free_bytes = _MAX_BODIES * json_room(settings.max_mail_bytes) + self._kept_for_milter
        self._write_check: asyncio.Task[str | None] | None = None

    def take(self, settings: Settings) -> None:
        """Works by reloaded settings from here on. No mail waits for that."""
        self.settings = self.detector.settings = self.detector.admission.settings = settings

    async def run(self, work: Callable[[], Result], *, may_shed: bool = True) -> Result:
        """Runs work on the store off the event loop. All but mail goes through here."""
        if may_shed:
            self.shed_unless_room_for(0)
        self._waiting += 1
        try:
            return await asyncio.get_running_loop().run_in_executor(self._executor, work)
        finally:
            self._waiting -= 1

    def post(
        self, submit: Submit, size: int, stream: str, *, dry_run: bool = False
    ) -> asyncio.Future[Ending]:
        if self._waiting >= _MAX_WAITING:
            raise self._overload()
        self._waiting += 1
        answer = self.intakes[stream].post(submit, size, dry_run=dry_run)
        answer.add_done_callback(self._note_answered)
        return answer

    async def post_within(
        self, seconds: float, submit: Submit, size: int, stream: str, has_left: Callable[[], Awaitable[bool]]
    ) -> Assignment:
        """Answers a client that delivers the mail if it has no answer in time, and records what it did."""
        self.shed_unless_room_for(0)
        self._waiting += 1
        try:
            return await self.intakes[stream].answer_within(seconds, submit, size, _UNSCANNED, has_left)
        except TimeoutError:
            raise StoreError(f"the mail was not decided within the deadline of {seconds:g} s") from None
        finally:
            self._waiting -= 1

    async def write_refusal(self) -> str | None:
        """Returns why the store would not take a new mail now. All who ask meanwhile share one check."""
        if not self._write_check or self._write_check.done():
            self._write_check = asyncio.create_task(self.run(self._refusal, may_shed=False))
        done, _ = await asyncio.wait([self._write_check], timeout=_WRITE_CHECK_SECONDS)
        return done.pop().result() if done else f"a write has waited for more than {_WRITE_CHECK_SECONDS} s"

    def shed_unless_room_for(self, body_bytes: int) -> None:
        """Refuses an HTTP request that is too much. Their load never costs the milter a mail."""
        if self._waiting >= _MAX_WAITING or body_bytes > max(0, self._free_bytes - self._kept_for_milter):
            raise self._overload()

    def hold(self, body_bytes: int) -> None:
        self.shed_unless_room_for(body_bytes)
        self._free_bytes -= body_bytes

    def hold_for_milter(self, more_bytes: int, mail_bytes: int) -> None:
        if more_bytes > self._free_bytes - (_KEPT_FOR_SMALL_MAILS if mail_bytes > SMALL_BYTES else 0):
            raise self._overload()
        self._free_bytes -= more_bytes

    def release(self, body_bytes: int) -> None:
        self._free_bytes += body_bytes

    def begin_to_stop(self) -> None:
        for each in self.intakes.values():
            each.is_stopping = True

    async def finish(self) -> None:
        await asyncio.gather(*(each.finish() for each in self.intakes.values()))

    def close(self) -> None:
        self._readers.close()
        for intake in self.intakes.values():
            intake.close()
        self._executor.shutdown()
        self.detector.close()

    def _refusal(self) -> str | None:
        try:
            for stream in self.streams:  # In a cluster, each may have a server of its own.
                stream.window.check_writable()
        except StoreError as error:
            return str(error)
        return None

    def _note_answered(self, _: object) -> None:
        self._waiting -= 1

    def _overload(self) -> OverloadError:
        self.metrics.shed.inc()
        return OverloadError("the service is overloaded")


def json_room(max_mail_bytes: int) -> int:
    """Returns the size of the largest form in which a mail comes: as JSON, with base64 and an envelope."""
    return max_mail_bytes * 3 // 2 + 2**20
