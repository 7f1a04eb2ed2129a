"""How a worker process learns that it is to stop, and that it is not."""

import asyncio
import logging
import multiprocessing
import os
import signal
import threading
from collections.abc import Callable
from types import FrameType

log = logging.getLogger("mailflock")


def note_hangup() -> None:
    log.warning("SIGHUP is ignored; restart the service to read its settings again")


def watch(begin_to_stop: Callable[[], None]) -> None:
    """Once the server has set its own handlers."""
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
    """The server says in one line that it gave up on requests. A traceback for each adds nothing."""
    return not (record.exc_info and isinstance(record.exc_info[1], asyncio.CancelledError))


def _end_with(parent: multiprocessing.process.BaseProcess) -> None:
    """Or the workers of a parent that was killed would keep its ports from the next one."""
    parent.join()
    os.kill(os.getpid(), signal.SIGTERM)
