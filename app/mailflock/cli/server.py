"""Starts the service: it checks the settings, opens the listening sockets and runs the workers."""

import contextlib
import gc
import logging
import logging.config
import os
import resource
import signal
import socket
import sys
import tempfile
from collections.abc import AsyncIterator, Callable, Iterator
from functools import partial
from pathlib import Path
from typing import cast

import uvicorn
from fastapi import FastAPI
from uvicorn.supervisors import Multiprocess

from mailflock.cli import signals
from mailflock.console.app import add_console
from mailflock.detector import Detector
from mailflock.errors import InputError, MailflockError, StoreError, WrongStoreError
from mailflock.features.backup.upgrade import other_streams_with_mail
from mailflock.server.api.app import create_app
from mailflock.server.configuration import Configuration, InForce, refuse_unsafe, refuse_unusable_webhook
from mailflock.server.metrics import SHARED_FOLDER_VARIABLE
from mailflock.server.milter.accepting import accepting
from mailflock.server.milter.unix_socket import listen_at
from mailflock.server.tokens import Access, access_of
from mailflock.server.web.connections import LimitedConnection
from mailflock.server.worker import Worker
from mailflock.settings import Settings
from mailflock.settings.milter import milter_address

log = logging.getLogger("mailflock")

# Once for requests, and once more for the milter's mails. Compose and the systemd unit must allow for both.
_SHUTDOWN_SECONDS = 20
# A worker cannot answer the supervisor until it has loaded. By default it is killed after 5 s,
# again and again on a busy machine.
_HUNG_SECONDS = 30
_OTHER_FILES = 200
# After each call to the store, a thread waits this long for the interpreter while another reads a large mail.
_SWITCH_SECONDS = 0.001
_LOGGING = {
    "version": 1,
    "disable_existing_loggers": False,
    "formatters": {"line": {"format": "%(asctime)s %(levelname)s %(message)s"}},
    "handlers": {
        "stderr": {
            "class": "logging.StreamHandler",
            "formatter": "line",
            "filters": [signals.is_no_cancellation],
        }
    },
    "root": {"handlers": ["stderr"], "level": "WARNING"},
    "loggers": {"mailflock": {"level": "INFO"}},
}


def serve(settings: Settings, load: Callable[[], Settings] | None) -> None:
    """Serves until it is stopped. `load` reads the settings again for a reload; the demo has none."""
    refuse_unsafe(settings)
    logging.config.dictConfig(_LOGGING)
    configuration = Configuration(InForce(settings, Access(())), settings, load)
    signal.signal(signal.SIGHUP, lambda *_: setattr(configuration, "is_reload_asked", True))
    _check_before_the_start(settings)
    settings = _within_open_files(settings)
    with (
        _listen(settings.host, settings.port) as listener,
        _milter_socket(settings) as milter,
        contextlib.suppress(KeyboardInterrupt),
    ):
        settings = settings.model_copy(update={"port": listener.getsockname()[1]})
        configuration.in_force = InForce(settings, access_of(settings, is_demo=not load))
        config = uvicorn.Config(
            partial(_worker_app, configuration, milter),
            factory=True,
            workers=settings.workers,
            log_config=_LOGGING,
            access_log=False,
            lifespan="on",
            http=cast(type[LimitedConnection], partial(LimitedConnection, most=settings.max_connections)),
            ws="none",
            proxy_headers=bool(settings.trusted_proxies),
            forwarded_allow_ips=list(map(str, settings.trusted_proxies)),
            server_header=False,
            timeout_graceful_shutdown=_SHUTDOWN_SECONDS,
            timeout_worker_healthcheck=_HUNG_SECONDS,
        )
        log.info("listening on http://%s", _address_of(listener, settings.host))
        if settings.workers == 1:
            uvicorn.Server(config).run([listener])
            return
        in_memory = "/dev/shm" if os.access("/dev/shm", os.W_OK) else None  # The disk may be full.
        with tempfile.TemporaryDirectory(prefix="mailflock-workers-", dir=in_memory) as folder:
            os.environ[SHARED_FOLDER_VARIABLE] = folder
            configuration.share_in(Path(folder))
            _Workers(config, listener, milter, configuration).run()


class _Workers(Multiprocess):
    def __init__(
        self,
        config: uvicorn.Config,
        listener: socket.socket,
        milter: socket.socket | None,
        configuration: Configuration,
    ) -> None:
        super().__init__(config, sockets=[listener])
        self._milter, self._configuration = milter, configuration
        if configuration.is_reload_asked:
            configuration.is_reload_asked = False
            self.handle_hup()

    def handle_hup(self) -> None:
        with contextlib.suppress(MailflockError):  # It has been logged.
            self._configuration.reload("SIGHUP")

    def terminate_all(self) -> None:
        # While the workers finish, a mail server must be refused at once, not left to wait in the backlog.
        if self._milter:
            self._milter.close()
        super().terminate_all()


def _worker_app(configuration: Configuration, milter: socket.socket | None) -> FastAPI:
    worker = Worker(configuration.started, configuration=configuration)
    sys.setswitchinterval(_SWITCH_SECONDS)

    @contextlib.asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        serving_milter = accepting(milter, worker, _SHUTDOWN_SECONDS) if milter else contextlib.nullcontext()
        signals.watch(worker.begin_to_stop)
        async with worker.running(), serving_milter:
            yield

    app = create_app(worker, lifespan)
    add_console(app, is_demo=not configuration.load)
    gc.freeze()  # Or each full collection would stall the mails in hand while it walks all that is loaded.
    gc.set_threshold(5000)  # A group of mails makes more objects than the usual 700, and frees them itself.
    return app


def _check_before_the_start(settings: Settings) -> None:
    """Reports a wrong setting once and plainly, before each worker would fail on it."""
    refuse_unusable_webhook(settings)
    try:
        with Detector(settings) as detector:
            for risk in detector.store.risks().values():
                log.warning("%s", risk)
            _warn_of_dropped_streams(detector, settings)
            _try_writing(detector)
    except StoreError as error:
        if not settings.milter or isinstance(error, WrongStoreError):
            raise
        log.warning("starting without the store, so that mail is not kept waiting: %s", error)


def _try_writing(detector: Detector) -> None:
    """Stops the start only if writing is not permitted. A full or stuck store still gives verdicts."""
    try:
        for stream in detector.streams.values():
            stream.window.check_writable()
    except WrongStoreError:
        raise
    except StoreError as error:
        log.warning("the store takes no mail: %s", error)


def _within_open_files(settings: Settings) -> Settings:
    """Makes room for all connections, or allows fewer, so that HTTP's cannot use up the milter's files."""
    limits = {"max_connections": settings.max_connections}
    if settings.milter:
        limits["milter_max_connections"] = settings.milter_max_connections
    # A burst is accepted before any of it is closed.
    wanted = 2 * sum(limits.values()) + _OTHER_FILES
    soft, hard = (sys.maxsize if each < 0 else each for each in resource.getrlimit(resource.RLIMIT_NOFILE))
    if soft < wanted:
        resource.setrlimit(
            resource.RLIMIT_NOFILE, (min(wanted, hard), resource.getrlimit(resource.RLIMIT_NOFILE)[1])
        )
    if hard >= wanted:
        return settings
    fewer = {
        name: max(1, limit * (hard - _OTHER_FILES) // (wanted - _OTHER_FILES))
        for name, limit in limits.items()
    }
    for name, limit in fewer.items():
        log.warning("a process may open only %d files (ulimit -n), so %s is %d", hard, name, limit)
    return settings.model_copy(update=fewer)


def _warn_of_dropped_streams(detector: Detector, settings: Settings) -> None:
    """Warns of stored streams that the settings lack. That is no error, as another service may own them."""
    for name in other_streams_with_mail(detector.store, settings):
        log.warning(
            "the store has mail in the stream %r, which is not in `streams`:"
            " this service will neither sweep nor erase it",
            name,
        )


@contextlib.contextmanager
def _milter_socket(settings: Settings) -> Iterator[socket.socket | None]:
    if not settings.milter:
        yield None
        return
    address = milter_address(settings.milter)
    if isinstance(address, Path):
        listener = listen_at(address, int(settings.milter_socket_mode, 8), settings.milter_socket_group)
        log.info("milter listening on unix:%s", address)
    else:
        listener = _listen(*address)
        log.info("milter listening on %s", _address_of(listener, address[0]))
    with listener:
        yield listener


def _address_of(listener: socket.socket, host: str) -> str:
    return f"{f'[{host}]' if ':' in host else host}:{listener.getsockname()[1]}"


def _listen(host: str, port: int) -> socket.socket:
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        return socket.create_server((host, port), family=family, backlog=socket.SOMAXCONN)
    except OSError as error:
        reason = (error.strerror or str(error)).partition(" (while")[0]
        raise InputError(f"cannot listen on {host} port {port}: {reason}") from error
