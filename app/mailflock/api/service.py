"""The detector as one worker process runs it: behind a bounded executor, with a timer that sweeps."""

import asyncio
import itertools
import logging
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from typing import TypeVar

from fastapi import FastAPI, HTTPException, Request

from mailflock.api.access import Caller
from mailflock.api.metrics import Metrics
from mailflock.api.requests import json_room
from mailflock.detector import Detector
from mailflock.errors import MailflockError, NotFoundError, StoreError
from mailflock.settings import Settings
from mailflock.window.ids import split_id
from mailflock.window.stream import Stream

log = logging.getLogger("mailflock")
Result = TypeVar("Result")

# Enough that one large mail or slow query does not hold up the rest; more would only contend.
_THREADS = 4
# About half a second of work. Past it, a quick refusal serves a client better than a late answer.
_MAX_WAITING = 256
# Bodies held at once may be as large as this many of the largest: one for each thread.
_MAX_BODIES = _THREADS
_SWEEP_SECONDS = 5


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
            raise HTTPException(503, "the service is overloaded")

    def hold(self, body_bytes: int) -> None:
        self.shed_unless_room_for(body_bytes)
        self._free_bytes -= body_bytes

    def release(self, body_bytes: int) -> None:
        self._free_bytes += body_bytes

    def stream(self, name: str, caller: Caller) -> Stream:
        if not caller.may_use(name):
            raise HTTPException(403, f"the token is not for the stream {name!r}")
        return self.detector.stream(name)

    def locate(self, kind: str, public_id: str, caller: Caller) -> tuple[Stream, bytes]:
        """The stream that a mail's or batch's id names, and the id as it is stored there."""
        parts = split_id(public_id)
        if not parts:
            raise missing(kind, public_id)
        return self.stream(parts[0], caller), parts[1]

    async def keep_sweeping(self) -> None:
        healthy = True
        while True:
            try:
                for stream in self.streams:
                    while await self.run(stream.sweep, may_shed=False):
                        pass
                if not healthy:
                    log.info("the store is back")
                healthy = True
            except Exception as error:
                if healthy:
                    log.error(
                        "cannot sweep the window: %s", error, exc_info=not isinstance(error, StoreError)
                    )
                healthy = False
            await asyncio.sleep(min(_SWEEP_SECONDS, self.settings.window_age or _SWEEP_SECONDS))

    def close(self) -> None:
        self._executor.shutdown()
        self.detector.close()


async def run_service(app: FastAPI, settings: Settings) -> None:
    """Until cancelled. A worker that starts while the store is down answers 503 until it is up."""
    for attempt in itertools.count():
        try:
            app.state.service = service = Service(settings)
            break
        except MailflockError as error:
            app.state.service = f"this worker cannot start: {error}"
            if not attempt:
                log.error("%s", app.state.service)
        await asyncio.sleep(1)
    with closing(service):
        await service.keep_sweeping()


def service_of(request: Request) -> Service:
    service: Service | str = request.app.state.service
    if isinstance(service, str):
        raise StoreError(service)
    return service


def missing(kind: str, public_id: str) -> NotFoundError:
    return NotFoundError(
        f"there is no {kind} {public_id!r} in the window; it may have aged out or been erased"
    )
