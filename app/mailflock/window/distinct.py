"""Counting distinct senders or clients in bounded room: all so far, and those of the last minutes."""

import bisect

from mailflock.window.member import digest

# Counts of all so far are exact below this, and within about 6% from there on.
DISTINCT_SAMPLE = 256
# Counts within a time are exact, and stop at this.
RECENT_KEPT = 100

Sample = tuple[int, ...]
"""The least hashes of the values seen: a k-minimum-values sketch."""
Recent = dict[int, int]
"""For the hashes seen last, the minute since 1970."""


def hashed(value: str) -> int | None:
    return int.from_bytes(digest(value, 4)) if value else None


def sampled(sample: Sample, value: int | None) -> Sample:
    if value is None:
        return sample
    at = bisect.bisect_left(sample, value)
    if at == DISTINCT_SAMPLE or sample[at : at + 1] == (value,):
        return sample
    return (*sample[:at], value, *sample[at : DISTINCT_SAMPLE - 1])


def both_samples(one: Sample, other: Sample) -> Sample:
    return tuple(sorted({*one, *other})[:DISTINCT_SAMPLE])


def distinct(sample: Sample) -> int:
    if len(sample) < DISTINCT_SAMPLE:
        return len(sample)
    return max(DISTINCT_SAMPLE, round((DISTINCT_SAMPLE - 1) * 2**32 / sample[-1]))


def noted(recent: Recent, value: int | None, minute: int) -> Recent:
    if value is None or recent.get(value, -1) >= minute:
        return recent
    updated = recent | {value: minute}
    if len(updated) > RECENT_KEPT:
        del updated[min(updated, key=updated.__getitem__)]
    return updated


def both_recent(one: Recent, other: Recent) -> Recent:
    for value, minute in other.items():
        one = noted(one, value, minute)
    return one


def seen_since(recent: Recent, time: float) -> int:
    return sum(minute >= time // 60 for minute in recent.values())
