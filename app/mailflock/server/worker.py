"""Starting a worker's service, and the chores that it does until it stops."""

import asyncio
import itertools
import logging
import os
import random
import signal
import socket
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, closing, suppress
from functools import partial

from prometheus_client import Gauge

from mailflock.errors import MailflockError, StoreError
from mailflock.features.hosts.hosts import Host, host_with, note_host, others_than
from mailflock.features.models.published import CONFIGURATION, configuration_of
from mailflock.features.privacy.concealing import obey_privacy
from mailflock.features.upkeep import TABLES
from mailflock.server.alert_mail import mail_what_is_due
from mailflock.server.chores import in_turns, order_recalls, take_step, watch_held_mail_and_agents
from mailflock.server.configuration import Configuration, InForce, Reload
from mailflock.server.metrics import REGISTRY
from mailflock.server.service import Service
from mailflock.server.tokens import configured_access
from mailflock.server.webhook import post_due_alerts
from mailflock.settings import Settings
from mailflock.store.tables import ONLY

log = logging.getLogger("mailflock")

_SWEEP_SECONDS = 5
_LOOK_SECONDS = 2
_PRIVACY_SECONDS = 60
_WATCH_SECONDS = 20
_OUTBOX_SECONDS = 1
_MODEL_SECONDS = 1
_SETTINGS_SECONDS = 0.1

_MODEL = Gauge(
    "mailflock_model",
    "Number of the published model in use, or 0 for the one that the settings name",
    multiprocess_mode="mostrecent",
    registry=REGISTRY,
)
_DIFFERING = Gauge(
    "mailflock_differing_settings",
    "Number of settings that are not the same on all hosts that share the store",
    multiprocess_mode="mostrecent",
    registry=REGISTRY,
)


class Worker:
    """Holds the service. One that starts while the store is down has none until the store is up."""

    def __init__(
        self, settings: Settings, service: Service | None = None, configuration: Configuration | None = None
    ) -> None:
        self._service: Service | str = service or "this worker is starting"
        self.configuration = configuration or Configuration(
            InForce(settings, configured_access(settings)), settings
        )
        self.settings, self.access = self.configuration.in_force
        self.configuration.follow(self._take)
        self.host_name = f"{socket.gethostname()}:{self.settings.port}"
        self._reloading = asyncio.Lock()
        self._difference = ""

    @property
    def service(self) -> Service:
        if isinstance(self._service, str):
            raise StoreError(self._service)
        return self._service

    @property
    def risks(self) -> list[str]:
        """Returns what costs verdicts now, or makes them depend on the host."""
        found = {} if isinstance(self._service, str) else self._service.health.risks
        texts = [text for risk, text in found.items() if risk != "no_persistence"]
        return [*texts, self._difference] if self._difference else texts

    @property
    def now(self) -> float:
        """Returns the time by the store's clock, or by this host's while there is no store."""
        return time.time() if isinstance(self._service, str) else self._service.detector.models.now

    async def reload(self, who: str) -> Reload:
        async with self._reloading:
            done = await asyncio.to_thread(self.configuration.reload, who)
        self.configuration.follow(self._take)
        return done

    async def hosts(self) -> list[Host]:
        """Notes this host in the store. Returns it, and then the others."""
        models = self.service.detector.models

        def look() -> list[Host]:
            own = host_with(self.host_name, self.settings, models.now)
            with suppress(StoreError):  # A store that takes no writes still shows the others.
                note_host(models, own)
            return [own, *others_than(models, own)]

        return await self.service.run(look, may_shed=False)

    def begin_to_stop(self) -> None:
        if not isinstance(self._service, str):
            self._service.begin_to_stop()

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        # The settings are followed even while there is no store, so that a token can still be withdrawn.
        chores = (self._run(), _repeat("take reloaded settings", self._follow, _SETTINGS_SECONDS))
        tasks = [asyncio.create_task(each) for each in chores]
        tasks[0].add_done_callback(_end_the_process)
        await asyncio.sleep(0)
        try:
            yield
        finally:
            for task in tasks:
                task.cancel()
            await asyncio.wait(tasks)

    def _take(self, in_force: InForce) -> None:
        self.settings, self.access = in_force
        if not isinstance(self._service, str):
            self._service.take(self.settings)

    async def _follow(self) -> None:
        # SIGHUP reaches a worker only if it is the service's one process, which has no others to wait for.
        if self.configuration.is_reload_asked:
            self.configuration.is_reload_asked = False
            with suppress(MailflockError):  # It has been logged.
                await self.reload("SIGHUP")
        self.configuration.follow(self._take)

    async def _compare_hosts(self) -> None:
        own, *others = await self.hosts()
        names = sorted({name for each in others for name in each.differences(own)})
        _DIFFERING.set(len(names))
        text = f"the hosts that share this store differ in {', '.join(names)}; `mailflock hosts` lists them"
        if names and text != self._difference:
            log.warning("%s", text)
        self._difference = text if names else ""

    async def _run(self) -> None:
        for attempt in itertools.count():
            try:
                # Later tries must not hold up the event loop, which by then is letting mail pass.
                service = (
                    await asyncio.to_thread(Service, self.settings) if attempt else Service(self.settings)
                )
                service.take(self.settings)
                self._service = service
                break
            except MailflockError as error:
                if self._service != (refusal := f"this worker cannot start: {error}"):
                    log.error("%s", refusal)
                self._service = refusal
            await asyncio.sleep(1)
        try:
            pause = min(_SWEEP_SECONDS, self.settings.window_age or _SWEEP_SECONDS)
            await asyncio.gather(
                _repeat(
                    "look at the store",
                    lambda: service.run(service.health.look, may_shed=False),
                    _LOOK_SECONDS,
                ),
                _repeat("sweep the window", lambda: _sweep(service), pause),
                _repeat("apply the privacy settings", lambda: _obey_privacy(service), _PRIVACY_SECONDS),
                _repeat("compare the hosts' settings", self._compare_hosts, _LOOK_SECONDS),
                # Each stream's on their own, so that none starves another.
                *(
                    _repeat(
                        "read the outbox of alerts", partial(post_due_alerts, service, each), _OUTBOX_SECONDS
                    )
                    for each in service.streams
                ),
                _repeat("mail the alerts", partial(mail_what_is_due, service), _OUTBOX_SECONDS),
                _repeat("order recalls", partial(order_recalls, service), _LOOK_SECONDS),
                _repeat(
                    "watch the agents and held mail",
                    partial(watch_held_mail_and_agents, service),
                    _WATCH_SECONDS,
                ),
                _keep_following_models(service),
            )
        finally:
            with closing(service):
                await service.finish()


def _end_the_process(task: asyncio.Task[None]) -> None:
    """Stops a worker whose service has failed, as it would go on answering and do nothing."""
    if not task.cancelled():
        log.critical("this worker has failed, and stops", exc_info=task.exception())
        os.kill(os.getpid(), signal.SIGTERM)


async def _sweep(service: Service) -> None:
    await in_turns(service, map(service.detector.sweep_in_steps, (*service.streams, service.detector.models)))


async def _obey_privacy(service: Service) -> None:
    for stream in service.streams:
        steps, has_worked = obey_privacy(stream, service.settings, TABLES), False
        while await take_step(service, steps):
            has_worked = True
        if has_worked:
            service.health.must_scrub = True
            log.info("what the stream %s has stored now obeys the privacy settings", stream.name)


async def _keep_following_models(service: Service) -> None:
    detector, settings, announced = service.detector, service.settings, ""
    is_noted = False
    configuration = configuration_of(settings.model, detector.configured_model, settings.strictness)

    def follow() -> None:
        nonlocal announced, is_noted
        if not is_noted:
            with suppress(StoreError):  # A store that takes no writes still has models to follow.
                detector.models.transact(lambda tx: CONFIGURATION.put(tx, ONLY, configuration))
                is_noted = True
        detector.refresh_model()
        _MODEL.set(detector.in_use.number)
        if detector.model_name != announced:
            announced = detector.model_name
            outranked = f", not {settings.model}" if settings.model and detector.in_use.number else ""
            log.info("worker %d uses the model: %s%s", os.getpid(), announced, outranked)

    await _repeat("look for a new model", lambda: service.run(follow, may_shed=False), _MODEL_SECONDS)


async def _repeat(what: str, chore: Callable[[], Awaitable[None]], pause: float) -> None:
    """Does a chore for ever. It logs when that starts to fail and when it stops, not each time."""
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
