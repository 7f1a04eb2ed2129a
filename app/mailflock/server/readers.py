"""A worker's one pool of threads for mail that may take long to read. It takes the cheapest first."""

import asyncio
import logging
import math
import threading
from collections import defaultdict, deque
from collections.abc import Callable
from concurrent.futures import Future
from typing import TypeVar

log = logging.getLogger("mailflock")

Result = TypeVar("Result")

ASKING_THE_STORE, OPENING_FILES = -1, math.inf
"""The costs of the jobs that wait for another process. That of any other is the size of its mail."""
# So neither slow files nor a store that hangs can keep mail from being read. More would only contend.
_THREADS, _THREADS_A_COST = 5, 2


class Readers:
    def __init__(self) -> None:
        self._jobs = defaultdict[float, deque[Callable[[], object]]](deque)
        self._running: list[float] = []
        self._changed, self._is_closed = threading.Condition(), False
        self._threads = [
            threading.Thread(target=self._work, name="reader", daemon=True) for _ in range(_THREADS)
        ]
        for thread in self._threads:
            thread.start()

    def submit(self, cost: float, job: Callable[[], object]) -> None:
        with self._changed:
            self._jobs[cost].append(job)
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
                self._changed.wait_for(lambda: self._is_closed or self._takeable_costs())
                if self._is_closed:
                    return
                job = self._jobs[cost := min(self._takeable_costs())].popleft()
                if not self._jobs[cost]:
                    del self._jobs[cost]
                self._running.append(cost)
            try:
                job()
            except Exception:
                log.exception("a reader failed")
            del job  # Or its mail would stay in memory until the next job comes.
            with self._changed:
                self._running.remove(cost)
                self._changed.notify()

    def _takeable_costs(self) -> list[float]:
        return [cost for cost in self._jobs if self._running.count(cost) < _THREADS_A_COST]
