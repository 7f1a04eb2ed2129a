"""Starting the service: checks, the listening socket, and the workers."""

import contextlib
import logging
import os
import socket
import tempfile
from functools import partial

import uvicorn
from fastapi import FastAPI
from uvicorn.supervisors import Multiprocess

from mailflock.api.access import is_loopback
from mailflock.api.app import create_app
from mailflock.detector import Detector
from mailflock.errors import InputError
from mailflock.service.lifetime import Worker
from mailflock.service.metrics import SHARED_FOLDER_VARIABLE
from mailflock.settings import Settings
from mailflock.window.stores import is_in_memory, open_store

log = logging.getLogger("mailflock")

_SHUTDOWN_SECONDS = 20
_LOGGING = {
    "version": 1,
    "disable_existing_loggers": False,
    "formatters": {"line": {"format": "%(asctime)s %(levelname)s %(message)s"}},
    "handlers": {"stderr": {"class": "logging.StreamHandler", "formatter": "line"}},
    "root": {"handlers": ["stderr"], "level": "WARNING"},
    "loggers": {"mailflock": {"level": "INFO"}},
}


def serve(settings: Settings) -> None:
    if not is_loopback(settings.host) and not settings.all_tokens:
        raise InputError(
            f"other machines can reach {settings.host}, so the service needs a token there:"
            " set MAILFLOCK_SUBMIT_TOKEN and MAILFLOCK_ADMIN_TOKEN"
        )
    if settings.workers > 1 and is_in_memory(settings.store):
        raise InputError("several workers cannot share a store in memory; use a file or Redis")
    # A bad model or store is reported once and plainly here, not by each worker as it fails.
    Detector(settings).close()

    config = uvicorn.Config(
        partial(_worker_app, settings),
        factory=True,
        workers=settings.workers,
        log_config=_LOGGING,
        access_log=False,
        lifespan="on",
        ws="none",
        proxy_headers=False,
        server_header=False,
        timeout_graceful_shutdown=_SHUTDOWN_SECONDS,
    )
    _warn_of_dropped_streams(settings)
    with _listen(settings.host, settings.port) as listener, contextlib.suppress(KeyboardInterrupt):
        host = f"[{settings.host}]" if ":" in settings.host else settings.host
        log.info("listening on http://%s:%d", host, listener.getsockname()[1])
        if settings.workers == 1:
            uvicorn.Server(config).run([listener])
            return
        with tempfile.TemporaryDirectory(prefix="mailflock-metrics-") as folder:
            os.environ[SHARED_FOLDER_VARIABLE] = folder
            Multiprocess(config, sockets=[listener]).run()


def _worker_app(settings: Settings) -> FastAPI:
    worker = Worker(settings)
    return create_app(worker, lambda _: worker.running())


def _warn_of_dropped_streams(settings: Settings) -> None:
    """Only warns: another service may share the store, with streams of its own."""
    with contextlib.closing(open_store(settings.store, settings.store_timeout)) as store:
        for name in sorted(store.streams_with_mail() - set(settings.streams)):
            log.warning(
                "the store has mail in the stream %r, which is not in `streams`:"
                " this service will neither sweep nor erase it",
                name,
            )


def _listen(host: str, port: int) -> socket.socket:
    try:
        return socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        reason = (error.strerror or str(error)).partition(" (while")[0]
        raise InputError(f"cannot listen on {host} port {port}: {reason}") from error
