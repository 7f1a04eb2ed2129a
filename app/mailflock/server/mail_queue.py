"""A stream's one queue in a worker. Its thread takes the mails that wait at the same time together.

That costs far less than a thread for each, and they do not contend for the interpreter or for their batch.
A mail never waits for others to come.
"""

import threading
import time
from collections.abc import Callable, Hashable
from itertools import chain, islice
from typing import Generic, TypeVar

Item = TypeVar("Item", bound=Hashable)

# After the store has failed, only urgent mail tries it again sooner than this.
_PAUSE_SECONDS = 0.25


class MailQueue(Generic[Item]):
    def __init__(self, take: Callable[[list[Item]], bool], most: int) -> None:
        """Starts the thread. `take` gets each group, and says whether the store took it."""
        self._take, self._most = take, most
        self._changed = threading.Condition()
        self._urgent: dict[Item, None] = {}
        self._others: dict[Item, None] = {}
        self._paused_until, self._is_closed = 0.0, False
        self.busy_since: float | None = None
        """When the thread began the group that it has in hand."""
        self._thread = threading.Thread(target=self._work, name="mail", daemon=True)
        self._thread.start()

    def put(self, *items: Item, is_urgent: bool) -> None:
        """Queues mails. Those that are not urgent only fill up a group."""
        with self._changed:
            (self._urgent if is_urgent else self._others).update(dict.fromkeys(items))
            self._changed.notify()

    def make_way(self, item: Item) -> None:
        """Moves a mail that still waits behind the urgent ones."""
        with self._changed:
            if item in self._urgent:
                self._others[item] = self._urgent.pop(item)

    def close(self) -> None:
        """Drops the mails that wait, and waits for those in hand."""
        with self._changed:
            self._is_closed = True
            self._changed.notify()
        self._thread.join()

    def _work(self) -> None:
        while group := self._next_group():
            self.busy_since = time.monotonic()
            if not self._take(group):
                self._paused_until = time.monotonic() + _PAUSE_SECONDS
            self.busy_since = None
            group.clear()  # Or its mails would stay in memory until the next come.

    def _next_group(self) -> list[Item]:
        with self._changed:
            while not self._is_closed:
                pause = self._paused_until - time.monotonic()
                if group := list(islice(chain(self._urgent, () if pause > 0 else self._others), self._most)):
                    for item in group:
                        del (self._urgent if item in self._urgent else self._others)[item]
                    return group
                self._changed.wait(pause if pause > 0 else None)
        return []
