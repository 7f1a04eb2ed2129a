"""Mails that wait at the same time, taken together by one thread.

That costs far less than a thread for each, and they do not contend for the interpreter or for their batch.
A mail never waits for others to come.
"""

import asyncio
import time
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import chain, islice
from typing import Generic, NamedTuple, TypeVar

from mailflock.pipeline.groups import GROUP_MAILS

Item = TypeVar("Item")
Result = TypeVar("Result")


class _Fault(NamedTuple):
    error: Exception


class MailQueue(Generic[Item, Result]):
    """Only `take` runs outside the event loop. It gives a result for each item, in order."""

    def __init__(self, take: Callable[[Sequence[Item]], Iterable[Result]], most: int = GROUP_MAILS) -> None:
        self._take = take
        self._most = most
        self._thread = ThreadPoolExecutor(1, "mail")
        self._urgent: dict[asyncio.Future[Result], Item] = {}
        self._others: dict[asyncio.Future[Result], Item] = {}
        self._turn_began: float | None = None

    @property
    def busy_for(self) -> float:
        """The seconds that the group in hand has taken so far."""
        return time.monotonic() - self._turn_began if self._turn_began else 0.0

    def submit(self, item: Item, *, is_urgent: bool = True) -> asyncio.Future[Result]:
        """An item that is not urgent only fills up a group."""
        loop = asyncio.get_running_loop()
        future = loop.create_future()
        (self._urgent if is_urgent else self._others)[future] = item
        if not self._turn_began:
            self._turn_began = time.monotonic()
            loop.call_soon(self._begin_turn)
        return future

    def withdraw(self, future: asyncio.Future[Result]) -> bool:
        """False if its item was begun already."""
        return any(waiting.pop(future, None) is not None for waiting in (self._urgent, self._others))

    async def result_for(self, item: Item) -> Result:
        future = self.submit(item)
        try:
            return await future
        except asyncio.CancelledError:
            self.withdraw(future)
            raise

    def close(self) -> None:
        self._urgent.clear()
        self._others.clear()
        self._thread.shutdown()

    def _begin_turn(self) -> None:
        group = dict(islice(chain(self._urgent.items(), self._others.items()), self._most))
        self._turn_began = time.monotonic() if group else None
        if group:
            for future in group:
                self.withdraw(future)
            self._thread.submit(self._turn, asyncio.get_running_loop(), group)

    def _turn(self, loop: asyncio.AbstractEventLoop, group: dict[asyncio.Future[Result], Item]) -> None:
        loop.call_soon_threadsafe(self._end_turn, list(group), self._results(list(group.values())))

    def _results(self, items: list[Item]) -> list[Result | _Fault]:
        """A fault must cost only the mail that hit it, so after one the rest are taken one by one."""
        results: list[Result | _Fault] = []
        try:
            results.extend(self._take(items))
        except Exception as error:
            for each in items[len(results) :]:
                results += self._results([each]) if len(items) > 1 else [_Fault(error)]
        return results

    def _end_turn(self, futures: list[asyncio.Future[Result]], results: list[Result | _Fault]) -> None:
        self._begin_turn()
        for future, result in zip(futures, results, strict=True):
            if future.cancelled():
                continue
            if isinstance(result, _Fault):
                future.set_exception(result.error)
            else:
                future.set_result(result)
