"""A stream's one clock. No worker goes by its own host's, and a jump of the store's expires nothing.

The time is taken from the store's host once, and counted on from there by a timer that cannot be set. Each
sweep compares the two, and notes the time in the store, so that the next process can compare it too. A jump
is believed only once it has lasted.
"""

import logging
import time
from contextlib import suppress
from functools import partial
from typing import TYPE_CHECKING

import msgspec

from mailflock.errors import StoreError
from mailflock.store import sort_keys
from mailflock.store.tables import ONLY, Table, entries_under

if TYPE_CHECKING:
    from mailflock.store.stream import Stream

log = logging.getLogger("mailflock")

# A smaller step is a correction, and a larger one must last for as long.
JUMP_SECONDS = 600
# Less than this is only the time that asking takes.
_JITTER_SECONDS = 0.05
_NOTE_SECONDS = 60
# Unlike time.monotonic, it runs on while the machine sleeps.
_timer = partial(time.clock_gettime, getattr(time, "CLOCK_BOOTTIME", time.CLOCK_MONOTONIC))


class Seen(msgspec.Struct, frozen=True):
    believed: float
    """The latest time that a sweep had no doubt of."""
    doubted: float | None = None
    """What the store's host showed when it was first seen to have jumped."""


SEEN = Table("clock", Seen, is_exported=False)


class Clock:
    def __init__(self, stream: "Stream") -> None:
        self._stream, seen = stream, SEEN.get(stream, ONLY) or _last_arrival(stream)
        shown = stream.window.time()
        self._is_believed = not seen or abs(shown - seen.believed) <= JUMP_SECONDS
        # After a long stop the time may well be later than was noted, but never much earlier.
        self._offset = (max(shown, seen.believed) if seen and not self._is_believed else shown) - _timer()
        self._has_warned = False

    def now(self) -> float:
        return self._offset + _timer()

    def check(self) -> float:
        """Compares the clock with the store's, and returns the time up to which things may expire."""
        stream = self._stream
        seen, shown, now = SEEN.get(stream, ONLY), stream.window.time(), self.now()
        last = seen or _last_arrival(stream)
        believed = now if self._is_believed or not last else last.believed
        doubted = seen.doubted if seen and seen.doubted and seen.doubted <= shown else shown
        if abs(shown - believed) <= JUMP_SECONDS or shown - doubted >= JUMP_SECONDS:
            self._offset += shown - now if abs(shown - now) > _JITTER_SECONDS else 0
            self._is_believed, self._has_warned, found = True, False, Seen(self.now())
        else:
            self._warn(shown - believed)
            found = Seen(believed, doubted)
        if not seen or found.doubted != seen.doubted or abs(found.believed - seen.believed) > _NOTE_SECONDS:
            with suppress(StoreError):  # A store that takes no writes loses nothing either.
                stream.transact(lambda tx: SEEN.put(tx, ONLY, found))
        return found.believed

    def _warn(self, jump: float) -> None:
        if not self._has_warned:
            log.warning(
                "the store's clock is %d minutes %s than the stream %s expected, after a jump or a long stop;"
                " nothing expires by the new time until it has lasted for %d minutes",
                *(abs(jump) // 60, "later" if jump > 0 else "earlier", self._stream.name, JUMP_SECONDS // 60),
            )
        self._has_warned = True


def _last_arrival(stream: "Stream") -> Seen | None:
    """Returns the latest time that a stream knows of, for one that has never been swept."""
    latest = entries_under(stream.window, sort_keys.ARRIVALS, 1, descending=True).items
    return Seen(sort_keys.arrival_in(latest[0]) / 1e6) if latest else None
