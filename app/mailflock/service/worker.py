"""The detector as one worker process runs it: behind a bounded executor."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from mailflock.detector import Detector
from mailflock.errors import OverloadError
from mailflock.service.metrics import Metrics
from mailflock.settings import Settings

Result = TypeVar("Result")

# Enough that one large mail or slow query does not hold up the rest; more would only contend.
_THREADS = 4
# About half a second of work. Past it, a quick refusal serves a client better than a late answer.
_MAX_WAITING = 256
# Bodies held at once may be as large as this many of the largest: one for each thread.
_MAX_BODIES = _THREADS


class Service:
    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.detector = Detector(settings)
        self.streams = [self.detector.stream(name) for name in dict.fromkeys(settings.streams)]
        self.metrics = Metrics(self.streams)
        self._executor = ThreadPoolExecutor(_THREADS, "detector")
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
