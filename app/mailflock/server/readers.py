"""A worker's one pool of threads for mail that may take long to read. It takes the cheapest first."""

import asyncio
import heapq
import logging
import math
import threading
from collections.abc import Callable
from concurrent.futures import Future
from itertools import count
from typing import TypeVar

log = logging.getLogger("mailflock")

Result = TypeVar("Result")

OPENING_FILES = math.inf
"""The cost of a job that opens attached files. That of any other is the size of its mail."""
# Those that never open files keep a slow file from delaying other mail. More would only contend.
_THREADS, _OPENING_FILES = 4, 2


class Readers:
    def __init__(self) -> None:
        self._jobs: list[tuple[float, int, Callable[[], object]]] = []
        self._changed, self._numbers = threading.Condition(), count()
        self._opening, self._is_closed = 0, False
        self._threads = [
            threading.Thread(target=self._work, name="reader", daemon=True) for _ in range(_THREADS)
        ]
        for thread in self._threads:
            thread.start()

    def submit(self, cost: float, job: Callable[[], object]) -> None:
        with self._changed:
            heapq.heappush(self._jobs, (cost, next(self._numbers), job))
            self._changed.notify()

    async def run(self, cost: float, work: Callable[[], Result]) -> Result:
        future: Future[Result] = Future()

        def job() -> None:
            if future.set_running_or_notify_cancel():
                try:
                    future.set_result(work())
                except Exception as error:
                    future.set_exception(error)

        self.submit(cost, job)
        return await asyncio.wrap_future(future)

    def close(self) -> None:
        """Drops the jobs that wait, and waits for those in hand."""
        with self._changed:
            self._is_closed = True
            self._changed.notify_all()
        for thread in self._threads:
            thread.join()

    def _work(self) -> None:
        while True:
            with self._changed:
                self._changed.wait_for(self._has_work)
                if self._is_closed:
                    return
                cost, _, job = heapq.heappop(self._jobs)
                self._opening += cost == OPENING_FILES
            try:
                job()
            except Exception:
                log.exception("a reader failed")
            del job  # Or its mail would stay in memory until the next job comes.
            with self._changed:
                self._opening -= cost == OPENING_FILES

    def _has_work(self) -> bool:
        may_take = self._jobs and (self._jobs[0][0] < OPENING_FILES or self._opening < _OPENING_FILES)
        return bool(may_take or self._is_closed)
