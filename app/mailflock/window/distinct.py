"""Counting in bounded room: distinct senders or clients, those of the last minutes, and common subjects."""

import bisect
from collections.abc import Iterable

from mailflock.window.member import digest

# Counts of all so far are exact below this, and within about 6% from there on.
DISTINCT_SAMPLE = 256
# Counts within a time are exact, and stop at this.
RECENT_KEPT = 100
_FREQUENT_KEPT = 12

Sample = tuple[int, ...]
"""The least hashes of the values seen: a k-minimum-values sketch."""
Recent = dict[int, int]
"""For the hashes seen last, the minute since 1970."""


def hashed(value: str) -> int:
    """0 stands for none."""
    return int.from_bytes(digest(value, 4)) if value else 0


def sampled(sample: Sample, values: Iterable[int]) -> Sample:
    for value in filter(None, values):
        at = bisect.bisect_left(sample, value)
        if at < DISTINCT_SAMPLE and sample[at : at + 1] != (value,):
            sample = (*sample[:at], value, *sample[at : DISTINCT_SAMPLE - 1])
    return sample


def distinct(sample: Sample) -> int:
    if len(sample) < DISTINCT_SAMPLE:
        return len(sample)
    return max(DISTINCT_SAMPLE, round((DISTINCT_SAMPLE - 1) * 2**32 / sample[-1]))


def noted(recent: Recent, sightings: Iterable[tuple[int, int]]) -> Recent:
    """Each is a hash and a minute."""
    updated = dict(recent)
    for value, minute in sightings:
        if value and updated.get(value, -1) < minute:
            updated[value] = minute
    if len(updated) > RECENT_KEPT:
        for value in sorted(updated, key=updated.__getitem__)[:-RECENT_KEPT]:
            del updated[value]
    return updated


def seen_since(recent: Recent, time: float) -> int:
    return sum(minute >= time // 60 for minute in recent.values())


def frequent(counts: dict[str, int], more: Iterable[str] = (), fewer: Iterable[str] = ()) -> dict[str, int]:
    """Misra and Gries's summary. No count is too high, so a value is gone once all its mails are."""
    counts = dict(counts)
    for value in filter(None, more):
        counts[value] = counts.get(value, 0) + 1
        if len(counts) > _FREQUENT_KEPT:
            counts = {each: count - 1 for each, count in counts.items() if count > 1}
    for value in fewer:
        if (count := counts.pop(value, 0)) > 1:
            counts[value] = count - 1
    return counts
