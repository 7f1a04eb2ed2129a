"""Single mails that wait at the same time, taken together by one thread.

That costs far less than a thread for each. They share the fixed cost of fingerprinting, and contend
neither for the interpreter nor for their batch. A mail never waits for others to come.
"""

import asyncio
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Executor
from typing import Generic, TypeVar

Item = TypeVar("Item")
Outcome = TypeVar("Outcome")

# All of a group are answered together, so this bounds the wait of its first.
_MAX_GROUP = 16


class MailQueue(Generic[Item, Outcome]):
    def __init__(self, executor: Executor, take: Callable[[Iterable[Item]], Iterator[Outcome]]) -> None:
        self._executor = executor
        self._take = take
        self._waiting: list[tuple[Item, asyncio.Future[Outcome]]] = []
        self._draining: asyncio.Task[None] | None = None

    def submit(self, item: Item) -> asyncio.Future[Outcome]:
        future = asyncio.get_running_loop().create_future()
        self._waiting.append((item, future))
        if not self._draining or self._draining.done():
            self._draining = asyncio.create_task(self._drain())
        return future

    async def _drain(self) -> None:
        while group := self._waiting[:_MAX_GROUP]:
            del self._waiting[:_MAX_GROUP]
            outcomes: list[Outcome] = []
            work = self._take([item for item, _ in group])
            try:
                await asyncio.get_running_loop().run_in_executor(self._executor, outcomes.extend, work)
            except Exception as error:
                # The fault is that of one mail. Those before it are done, and those after get their turn.
                self._waiting[:0] = group[len(outcomes) + 1 :]
                if not (failed := group[len(outcomes)][1]).done():
                    failed.set_exception(error)
            for (_, future), outcome in zip(group, outcomes, strict=False):
                if not future.done():
                    future.set_result(outcome)
