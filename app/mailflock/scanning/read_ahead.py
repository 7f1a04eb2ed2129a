"""Reading mails in other processes, while this one puts those before them in their batches."""

import multiprocessing
import os
import signal
import sys
import threading
from collections import deque
from collections.abc import Iterable, Iterator, Set
from concurrent.futures import BrokenExecutor, Future, ProcessPoolExecutor
from contextlib import contextmanager
from dataclasses import replace
from functools import partial

from mailflock.errors import InputError, MailflockError
from mailflock.pipeline.groups import in_groups
from mailflock.pipeline.submission import Submission
from mailflock.reading.reading import Read, Reading, read_in_groups

Item = Submission | InputError

# Reading is most of the work, and with two readers the rest is what limits a scan.
_MOST_READERS = 2
# Mail that was read before one of its blocks became common has to be read again.
_GROUPS_AHEAD = 2
_NO_MAIL = Submission(b"")


@contextmanager
def on_other_cores() -> Iterator[Read]:
    """Forks, so the caller must have no threads yet. Only Linux can do that safely."""
    count = min(len(os.sched_getaffinity(0)) - 1, _MOST_READERS) if sys.platform == "linux" else 0
    if not count:
        yield read_in_groups
        return
    with ProcessPoolExecutor(count, multiprocessing.get_context("fork"), _follow_parent) as pool:
        pool.submit(int)  # The first task makes it fork.
        yield partial(_read_ahead, pool)


def _read_ahead(
    pool: ProcessPoolExecutor, items: Iterable[Item], max_bytes: int, common: Set[bytes]
) -> Iterator[list[Reading | InputError]]:
    pending: deque[tuple[list[Item], Future[list[Reading | InputError]]]] = deque()

    def oldest() -> list[Reading | InputError]:
        group, future = pending.popleft()
        return [
            replace(found, submission=item)
            if isinstance(found, Reading) and isinstance(item, Submission)
            else found
            for item, found in zip(group, future.result(), strict=True)
        ]

    try:
        for group in in_groups(items):
            pending.append((group, pool.submit(_read, group, max_bytes, frozenset(common))))
            if len(pending) > _GROUPS_AHEAD:
                yield oldest()
        while pending:
            yield oldest()
    except BrokenExecutor as error:
        raise MailflockError("a process that reads mail was killed, perhaps for lack of memory") from error


def _read(group: list[Item], max_bytes: int, common: Set[bytes]) -> list[Reading | InputError]:
    """Does not send the mails back."""
    (found,) = read_in_groups(group, max_bytes, common)
    return [replace(each, submission=_NO_MAIL) if isinstance(each, Reading) else each for each in found]


def _follow_parent() -> None:
    """Ctrl-C is for the parent to handle, and a reader ends with it however that ends."""

    def wait() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=wait, daemon=True).start()
