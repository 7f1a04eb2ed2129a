"""Counting in bounded room: distinct senders or clients, those of the last minutes, and common subjects."""

import bisect
from collections.abc import Iterable
from functools import lru_cache
from hashlib import blake2b

from mailflock.settings.policy import RECENT_KEPT

# Counts of all so far are exact below this, and within about 6% from there on.
DISTINCT_SAMPLE = 256
_FREQUENT_KEPT = 12

Sample = tuple[int, ...]
"""The least hashes of the values seen: a k-minimum-values sketch."""
Recent = dict[int, int]
"""For the hashes seen last, the minute since 1970."""


@lru_cache(maxsize=4096)
def hashed(value: str) -> int:
    return int.from_bytes(blake2b(value.encode(errors="replace"), digest_size=4).digest())


def sampled(sample: Sample, values: Iterable[int]) -> Sample:
    for value in values:
        at = bisect.bisect_left(sample, value)
        if at < DISTINCT_SAMPLE and sample[at : at + 1] != (value,):
            sample = (*sample[:at], value, *sample[at : DISTINCT_SAMPLE - 1])
    return sample


def distinct(sample: Sample) -> int:
    if len(sample) < DISTINCT_SAMPLE:
        return len(sample)
    return max(DISTINCT_SAMPLE, round((DISTINCT_SAMPLE - 1) * 2**32 / sample[-1]))


def noted(recent: Recent, sightings: Recent) -> Recent:
    """Returns `recent` with more sightings, and without the oldest if that makes too many."""
    updated = dict(recent)
    for value, minute in sightings.items():
        updated[value] = max(minute, updated.get(value, minute))
    if len(updated) > RECENT_KEPT:
        for value in sorted(updated, key=updated.__getitem__)[:-RECENT_KEPT]:
            del updated[value]
    return updated


def seen_since(recent: Recent, time: float) -> int:
    return sum(map((time // 60).__le__, recent.values()))


def frequent(counts: dict[str, int], more: Iterable[str] = (), fewer: Iterable[str] = ()) -> dict[str, int]:
    """Updates Misra and Gries's summary. No count is too high, so a value is gone once all its mails are."""
    counts = dict(counts)
    for value in filter(None, more):
        counts[value] = counts.get(value, 0) + 1
        if len(counts) > _FREQUENT_KEPT:
            counts = {each: count - 1 for each, count in counts.items() if count > 1}
    for value in fewer:
        if (count := counts.pop(value, 0)) > 1:
            counts[value] = count - 1
    return counts
