"""The search index. It is written by the sweep, so it costs a mail nothing on its way in.

The window's mails are cut into segments, in order of arrival. A segment has a record that lists its mails,
and buckets that list, in 32 bits, a term's hash and a mail's place. So a search reads one bucket of each
segment for each term. The index only proposes: each mail is read and checked, so an erased one is not found.
"""

import math
from collections.abc import Iterator, Sequence
from functools import cached_property, reduce
from itertools import product
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from xxhash import xxh32_intdigest

from mailflock.features.search.period import Period
from mailflock.features.search.terms import Term, terms_of
from mailflock.store import sort_keys
from mailflock.store.backlog import Rank
from mailflock.store.stream import Stream
from mailflock.store.tables import ONLY, Table, entries_under
from mailflock.store.transaction import Transaction

_PLACE_BITS, _BUCKETS = 11, 128
_MOST_MAILS = 1 << _PLACE_BITS
# Both keep a Redis command to a few milliseconds.
_MOST_TERMS, _READ_STEP = 100_000, 100
_LEAST_STEP, _STEP = 200, 500
# Well past `LATE_SECONDS`, for a slow commit.
_SETTLED_SECONDS = 10
_POSITION_BYTES, _ITEM = 16, np.dtype("<u4")
_MAILS = _BUCKETS


class Segment(NamedTuple):
    number: int
    last: bytes = b""
    """The position of its latest mail."""
    mails: int = 0
    terms: int = 0
    earliest: float = math.inf
    """The earliest of its mails' times, which for imported mail is long before their arrival."""

    def key(self, part: int) -> bytes:
        return b"search:%d:%d" % (self.number, part)


SEGMENTS = Table("search-segments", list[Segment], is_exported=False)


def index_some(stream: Stream, now: float) -> bool:
    """Drops a segment whose mails have all left, or adds new mails. Says whether there may be more to do."""

    def plan(tx: Transaction) -> bool:
        segments = SEGMENTS.get(tx, ONLY) or []
        oldest = entries_under(tx.window, sort_keys.ARRIVALS, 1).items
        if segments and (not oldest or segments[0].last < oldest[0][1:]):
            return _drop(tx, segments, 0)
        return _append(tx, segments, now)

    return stream.transact(plan, Rank.SWEEP)


def drop_last_segment(stream: Stream) -> bool:
    """Drops the latest segment, and says whether there was one."""
    return stream.transact(lambda tx: _drop(tx, SEGMENTS.get(tx, ONLY) or [], -1))


def _drop(tx: Transaction, segments: list[Segment], at: int) -> bool:
    if not segments:
        return False
    tx.change.records |= dict.fromkeys(map(segments.pop(at).key, range(_MAILS + 1)), b"")
    SEGMENTS.put(tx, ONLY, segments or None)
    return True


def _append(tx: Transaction, segments: list[Segment], now: float) -> bool:
    """Indexes some new mails, and says whether there were enough of them for that."""
    # Buckets change only with the list of segments, so they are read without being expected.
    window, latest = tx.window, segments[-1] if segments else Segment(0)
    settled = sort_keys.ARRIVALS + sort_keys.time_key(now - _SETTLED_SECONDS)
    entries = window.page(sort_keys.ARRIVALS + latest.last, settled, _STEP)
    if len(entries) < _LEAST_STEP:
        return False
    is_full = latest.mails == _MOST_MAILS or latest.terms >= _MOST_TERMS
    segment = Segment(latest.number + 1) if is_full or not segments else segments.pop()
    entries = entries[: _MOST_MAILS - segment.mails]
    hashes, places, positions = list[int](), list[int](), list[bytes]()
    earliest = segment.earliest
    for member in window.mails(sort_keys.ids_of(entries)):
        earliest = min(earliest, member.time)
        hashes += map(_hashed, terms_of(member))
        places += [segment.mails + len(positions)] * (len(hashes) - len(places))
        positions.append(sort_keys.position_of(member))
        if segment.terms + len(hashes) >= _MOST_TERMS:
            break
    hashed = np.array(hashes, _ITEM)
    items, buckets = hashed >> _PLACE_BITS << _PLACE_BITS | np.array(places, _ITEM), hashed % _BUCKETS
    added = [
        *(items[buckets == each].astype(_ITEM).tobytes() for each in range(_BUCKETS)),
        b"".join(positions),
    ]
    keys = list(map(segment.key, range(_MAILS + 1)))
    tx.change.records |= {
        key: old + new for key, old, new in zip(keys, window.records(keys), added, strict=True)
    }
    last = positions[-1] if positions else entries[-1][1:]
    segments.append(
        Segment(segment.number, last, segment.mails + len(positions), segment.terms + len(hashes), earliest)
    )
    SEGMENTS.put(tx, ONLY, segments)
    return True


class Index:
    """A stream's index as one search sees it. Each term is read once, however many tries the search makes."""

    def __init__(self, stream: Stream) -> None:
        self.stream = stream
        self._read: dict[Term, NDArray[np.bool_]] = {}

    @cached_property
    def segments(self) -> list[Segment]:
        return SEGMENTS.get(self.stream, ONLY) or []

    def places_with(self, term: Term) -> NDArray[np.bool_]:
        """Returns a flag for each place of each segment, which is set if its mail may have the term."""
        if term not in self._read:
            found = np.zeros(len(self.segments) * _MOST_MAILS, np.bool_)
            for each, first in product(term, range(0, len(self.segments), _READ_STEP)):
                found[self._places(_hashed(each), first)] = True
            self._read[term] = found
        return self._read[term]

    def places_in(self, period: Period) -> NDArray[np.bool_]:
        """Returns a flag for each place, which is set if it has a mail that may be of the period."""
        since = sort_keys.time_key(period.since - 1)
        # The last segment may have grown since it was listed, so only its listed places count.
        mails = [each.mails * (each.last > since and each.earliest < period.until) for each in self.segments]
        return (np.arange(_MOST_MAILS) < np.array(mails)[:, None]).ravel()

    def _places(self, hashed: int, first: int) -> NDArray[np.intp]:
        step = self.segments[first : first + _READ_STEP]
        stored = self.stream.records([each.key(hashed % _BUCKETS) for each in step])
        items = np.frombuffer(b"".join(stored), _ITEM)
        at = np.flatnonzero(items >> _PLACE_BITS == hashed >> _PLACE_BITS)
        ends = np.cumsum([0, *map(len, stored)]) // _ITEM.itemsize
        starts = np.arange(first, first + len(step), dtype=np.intp) * _MOST_MAILS
        return np.repeat(starts, np.diff(np.searchsorted(at, ends))) + (items[at] & (_MOST_MAILS - 1))


class Hits:
    """The mails that the index proposes."""

    def __init__(self, index: Index, terms: Sequence[Term], period: Period) -> None:
        self._window, self._segments = index.stream.window, index.segments
        self._found = np.flatnonzero(
            reduce(np.logical_and, map(index.places_with, terms), index.places_in(period))
        )

    def __len__(self) -> int:
        return len(self._found)

    def before(self, position: bytes) -> Iterator[bytes]:
        """Yields the mails' positions before this one, the latest first."""
        segments = self._segments
        bounds = np.searchsorted(self._found, np.arange(len(segments) + 1) * _MOST_MAILS)
        filled = np.flatnonzero(np.diff(bounds))[::-1].tolist()
        wanted = [at for at in filled if not at or segments[at - 1].last < position]
        for start in range(0, len(wanted), 10):
            step = wanted[start : start + 10]
            for at, mails in zip(
                step, self._window.records([segments[at].key(_MAILS) for at in step]), strict=True
            ):
                places = self._found[bounds[at] : bounds[at + 1]] % _MOST_MAILS
                starts = (places[::-1] * _POSITION_BYTES).tolist()
                yield from (
                    each for at in starts if b"" < (each := mails[at : at + _POSITION_BYTES]) < position
                )


def _hashed(term: str) -> int:
    return xxh32_intdigest(term.encode(errors="replace"))
