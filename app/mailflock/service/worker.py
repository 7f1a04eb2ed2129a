"""Starting a worker's service, and the chores that it does until it stops."""

import asyncio
import itertools
import logging
import os
import random
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, closing, suppress
from functools import partial

import httpx
from prometheus_client import Gauge

from mailflock.errors import MailflockError, StoreError
from mailflock.model.published import configuration_of
from mailflock.operations.expiry import expire_some
from mailflock.service.metrics import REGISTRY
from mailflock.service.service import Service
from mailflock.service.webhook import post_due_alerts
from mailflock.settings import Settings
from mailflock.window.records.models import note_configuration
from mailflock.window.records.records import drop_expired

log = logging.getLogger("mailflock")

_SWEEP_SECONDS = 5
_OUTBOX_SECONDS = 1
_MODEL_SECONDS = 1

_MODEL = Gauge(
    "mailflock_model",
    "Number of the published model in use, or 0 for the one that the settings name",
    multiprocess_mode="mostrecent",
    registry=REGISTRY,
)


class Worker:
    """Holds the service. One that starts while the store is down has none until the store is up."""

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self._service: Service | str = "this worker is starting"

    @property
    def service(self) -> Service:
        if isinstance(self._service, str):
            raise StoreError(self._service)
        return self._service

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        task = asyncio.create_task(self._run())
        await asyncio.sleep(0)
        try:
            yield
        finally:
            task.cancel()
            with suppress(asyncio.CancelledError):
                await task

    async def _run(self) -> None:
        for attempt in itertools.count():
            try:
                # Later tries must not hold up the event loop, which by then is letting mail pass.
                service = (
                    await asyncio.to_thread(Service, self.settings) if attempt else Service(self.settings)
                )
                self._service = service
                break
            except MailflockError as error:
                self._service = f"this worker cannot start: {error}"
                if not attempt:
                    log.error("%s", self._service)
            await asyncio.sleep(1)
        try:
            pause = min(_SWEEP_SECONDS, self.settings.window_age or _SWEEP_SECONDS)
            await asyncio.gather(
                _repeat("sweep the window", lambda: _sweep(service), pause),
                _keep_posting_alerts(service),
                _keep_following_models(service),
            )
        finally:
            with closing(service):
                await service.finish()


async def _sweep(service: Service) -> None:
    for stream in service.streams:
        while await service.run(partial(expire_some, stream, service.settings.record_age), may_shed=False):
            pass
    await service.run(partial(drop_expired, service.detector.models_window), may_shed=False)


async def _keep_posting_alerts(service: Service) -> None:
    if service.settings.webhook_url:
        async with httpx.AsyncClient(timeout=None) as client:
            await _repeat(
                "read the outbox of alerts", lambda: post_due_alerts(service, client), _OUTBOX_SECONDS
            )


async def _keep_following_models(service: Service) -> None:
    detector, settings, announced = service.detector, service.settings, ""
    configuration = configuration_of(settings.model, detector.configured_model, settings.strictness)

    def follow() -> None:
        nonlocal announced
        if not announced:
            note_configuration(detector.models_window, configuration)
        detector.refresh_model()
        _MODEL.set(detector.in_use.number)
        if detector.model_name != announced:
            announced = detector.model_name
            outranked = f", not {settings.model}" if settings.model and detector.in_use.number else ""
            log.info("worker %d uses the model: %s%s", os.getpid(), announced, outranked)

    await _repeat("look for a new model", lambda: service.run(follow, may_shed=False), _MODEL_SECONDS)


async def _repeat(what: str, chore: Callable[[], Awaitable[None]], pause: float) -> None:
    """Logs when a chore starts to fail and when it stops, not each time."""
    healthy = True
    while True:
        try:
            await chore()
            if not healthy:
                log.info("can %s again", what)
            healthy = True
        except Exception as error:
            if healthy:
                log.error("cannot %s: %s", what, error, exc_info=not isinstance(error, StoreError))
            healthy = False
        await asyncio.sleep(pause * random.uniform(0.8, 1.2))  # Or workers would all do the same at once.
