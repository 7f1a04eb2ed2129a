"""Remembers what files were found to hold, since a campaign attaches the same file to every mail."""

from collections import OrderedDict
from collections.abc import Callable, Hashable
from concurrent.futures import Future
from threading import RLock
from typing import Generic, TypeVar

Value = TypeVar("Value")


class Cache(Generic[Value]):
    """Keeps the most recently used values, for as long as their sizes add up to no more than `room`."""

    def __init__(self, room: int, size_of: Callable[[Value], int]) -> None:
        self._room, self._size_of = room, size_of
        self._values: OrderedDict[Hashable, Value] = OrderedDict()
        self._underway: dict[Hashable, Future[Value | None]] = {}
        self._lock = RLock()

    def get(self, key: Hashable) -> Value | None:
        """Returns the value if it is kept, and never waits for one that is being made."""
        with self._lock:
            if key in self._values:
                self._values.move_to_end(key)
            return self._values.get(key)

    def get_or_make(self, key: Hashable, make: Callable[[], Value | None]) -> Value | None:
        """Returns the kept value, or what `make` gives this thread or one that asked just before it.

        `make` returns None for a failure that may pass, and that is not kept.
        """
        mine: Future[Value | None] = Future()
        with self._lock:
            if (value := self.get(key)) is not None:
                return value
            first = self._underway.setdefault(key, mine)
        if first is not mine:
            return first.result()
        try:
            value = make()
        finally:
            with self._lock:
                del self._underway[key]
                if value is not None:
                    self._keep(key, value)
            mine.set_result(value)
        return value

    def _keep(self, key: Hashable, value: Value) -> None:
        self._values[key] = value
        self._room -= self._size_of(value)
        while self._room < 0:
            self._room += self._size_of(self._values.popitem(last=False)[1])
