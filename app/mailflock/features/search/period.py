"""The span of time that a search or a list is narrowed to."""

import math
import re
from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, datetime
from itertools import takewhile
from typing import NamedTuple, TypeVar

from mailflock.errors import InputError
from mailflock.settings.quantities import Time
from mailflock.store.tables import Page

Item = TypeVar("Item")

_AGO = Time("1s", bare_from=math.inf)
_WRITTEN = re.compile(
    r"(\d{4}-\d\d-\d\d)(?:[ T](\d\d?:\d\d)(:\d\d(?:\.\d+)?)? ?(Z|UTC|[+-]\d\d:?\d\d)?)?", re.I
)
_DAY_SECONDS = 86400
# The year 2242. A later time would not fit the store's keys.
_LATEST = 2.0**33
# So many pages are read for one answer.
_MOST_SIFTED = 100


class Period(NamedTuple):
    """Both ends are in seconds since 1970. `since` belongs to the period, and `until` does not."""

    since: float = 0.0
    until: float = math.inf

    def has(self, time: float) -> bool:
        return self.since <= time < self.until

    def page(
        self,
        read: Callable[[bytes | None], Page[Item]],
        cursor: bytes | None,
        key_at: Callable[[float], bytes],
        time_of: Callable[[Item], float],
    ) -> Page[Item]:
        """Returns a page of a list that has the latest first, and whose cursors `key_at` makes of a time."""
        # A key may round its time.
        page = read(cursor or (key_at(self.until + 0.01) if self.until < math.inf else None))
        recent = list(takewhile(lambda each: time_of(each) >= self.since, page.items))
        items = [each for each in recent if self.has(time_of(each))]
        return Page(items, page.cursor if len(recent) == len(page.items) else None)

    def sift(
        self,
        read: Callable[[bytes | None], Page[Item]],
        cursor: bytes | None,
        time_of: Callable[[Item], float],
    ) -> Page[Item]:
        """Returns a page of a list that is in another order. It may be empty and still not be the last."""
        for _ in range(_MOST_SIFTED):
            page = read(cursor)
            items, cursor = [each for each in page.items if self.has(time_of(each))], page.cursor
            if items or not cursor:
                break
        return Page(items, cursor)


ALWAYS = Period()


def period_between(since: float | None, until: float | None) -> Period:
    ends = (since or 0.0, _LATEST if until is None else until)
    start, end = (min(max(each, 0.0), _LATEST) for each in ends)
    period = Period(start, end if end < _LATEST else math.inf)
    if period.until < period.since:
        raise InputError(
            "the period ends before it starts; “since” is the earlier time, and “until” the later"
        )
    return period


def period_typed(since: str, until: str, now: float) -> Period:
    """Reads a period as people type it. It takes in the whole day or minute that `until` names."""
    start = _time_typed(since, now)[0] if since.strip() else None
    return period_between(start, sum(_time_typed(until, now)) if until.strip() else None)


def _time_typed(typed: str, now: float) -> tuple[float, float]:
    """Returns the time, and the length of the smallest unit that it names."""
    text = " ".join(typed.split())
    with suppress(ValueError):
        if not (found := _WRITTEN.fullmatch(text)):
            return now - _AGO.read(text.removesuffix(" ago")), 0
        day, minute, second, zone = found.groups("")
        zone = zone.upper().replace("UTC", "Z")
        time = datetime.fromisoformat(f"{day}T{minute or '00:00':0>5}{second}{zone}")
        return time.replace(
            tzinfo=time.tzinfo or UTC
        ).timestamp(), 1 if second else 60 if minute else _DAY_SECONDS
    raise InputError(
        f"{text[:40]!r} is not a time; write it as 2026-03-02 or 2026-03-02 10:00, in UTC,"
        " or say how long ago, as 30m, 2h or 7d"
    )
