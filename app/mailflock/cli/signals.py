"""A worker stops on SIGTERM, on SIGINT and when its parent dies. SIGHUP is its parent's business."""

import asyncio
import logging
import multiprocessing
import os
import signal
import threading
from collections.abc import Callable
from types import FrameType


def watch(begin_to_stop: Callable[[], None]) -> None:
    """Calls `begin_to_stop` ahead of the server's own signal handlers, which must be set already."""
    servers = {number: signal.getsignal(number) for number in (signal.SIGTERM, signal.SIGINT)}

    def stop(number: int, frame: FrameType | None) -> None:
        begin_to_stop()
        if callable(then := servers[signal.Signals(number)]):
            then(number, frame)

    for each in servers:
        signal.signal(each, stop)
    if parent := multiprocessing.parent_process():
        signal.signal(signal.SIGHUP, signal.SIG_IGN)
        threading.Thread(target=_end_with, args=[parent], name="parent", daemon=True).start()


def is_no_cancellation(record: logging.LogRecord) -> bool:
    """Filters out the tracebacks of cancelled requests, which the server sums up in one line."""
    return not (record.exc_info and isinstance(record.exc_info[1], asyncio.CancelledError))


def _end_with(parent: multiprocessing.process.BaseProcess) -> None:
    """Stops this worker when its parent dies, so that a new service can take the ports."""
    parent.join()
    os.kill(os.getpid(), signal.SIGTERM)
