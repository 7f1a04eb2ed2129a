"""The mails of one stream that may match a search, the latest first. Each must still be read and checked."""

import heapq
from collections.abc import Iterator, Sequence
from itertools import filterfalse, groupby, starmap, takewhile
from typing import NamedTuple

from mailflock.engine.batch import LoadedBatch
from mailflock.engine.ids import ID_BYTES
from mailflock.engine.member import Member
from mailflock.features.incidents.held_mail import FOUND, HELD, Held, mail_in
from mailflock.features.search.period import ALWAYS, Period
from mailflock.features.search.segments import Hits, Index
from mailflock.features.search.terms import Query
from mailflock.reading.fingerprint import Fingerprint
from mailflock.store import sort_keys
from mailflock.store.tables import entries_under

# A batch with no more mails than this is read whole.
_SMALL_BATCH, _STEP = 5000, 250
_TERMS_LOOKED_UP = 4
_TIME_BYTES = 8
_SAME_FIELDS = ("sender", "mail_from", "recipients", "user", "queue_id", "server", "reason")


class Scope(NamedTuple):
    batch: LoadedBatch | None
    period: Period
    with_held: bool


class Candidates:
    def __init__(self, index: Index, query: Query | None, by_id: Sequence[Member], scope: Scope) -> None:
        """Without a query, only the mails `by_id` are candidates."""
        self.stream, self._query, self._scope = index.stream, query, scope
        self.by_id = set(map(sort_keys.position_of, by_id))
        self._held_keys: dict[bytes, bytes] = {}
        terms = (
            sorted((term for term, _ in query.needs), key=lambda each: -len(min(each, key=len)))
            if query
            else []
        )
        is_small = scope.batch and scope.batch.batch.in_window <= _SMALL_BATCH
        self._segments = (
            index.segments if (terms or scope.period != ALWAYS) and query and not is_small else []
        )
        self.hits = Hits(index, terms[:_TERMS_LOOKED_UP], scope.period) if self._segments else None

    def before(self, position: bytes) -> Iterator[tuple[bytes, str]]:
        """Yields the positions before this one, each with the stream's name."""
        batch, parts = self._scope.batch, [iter(sorted(filter(position.__gt__, self.by_id), reverse=True))]
        if batch and batch.batch.size < sort_keys.MIN_LISTED_SIZE:
            parts.append(filter(position.__gt__, map(sort_keys.position_of, batch.exemplars)))
        elif self._query:
            listed = sort_keys.members_of(batch.batch.id) if batch else sort_keys.ARRIVALS
            parts.append(self._listed(listed, position, self._segments[-1].last if self._segments else b""))
            if self.hits is not None:
                parts += [self.hits.before(position), self._listed(sort_keys.LATECOMERS, position, b"")]
        if self._scope.with_held:
            parts.append(self._held_before(position))
        # No mail arrives here before its own time. A second allows for rounding.
        positions = takewhile(
            sort_keys.time_key(self._scope.period.since - 1).__lt__, heapq.merge(*parts, reverse=True)
        )
        return ((each, self.stream.name) for each, _ in groupby(positions))

    def read(self, positions: list[bytes]) -> list[Member]:
        """Returns those of the mails that are still known, and are in the batch and the period."""
        members = self.stream.mails(sort_keys.ids_of(positions))
        gone = self._held_keys.keys() & set(positions).difference(map(sort_keys.position_of, members))
        records = HELD.get_all(self.stream, [self._held_keys[each] for each in gone])
        left = starmap(_as_member, records.items())
        batch, period, _ = self._scope
        return [
            each
            for each in (*members, *left)
            if period.has(each.time) and (not batch or each.batch_id == batch.batch.id)
        ]

    def is_indexed(self, position: bytes) -> bool:
        return bool(self._segments) and position <= self._segments[-1].last

    def _held_before(self, position: bytes) -> Iterator[bytes]:
        """Yields the held mails that may be in no window: the older ones, and those that agents found."""
        oldest = entries_under(self.stream.window, sort_keys.ARRIVALS, 1).items
        start = min([position, *(each.removeprefix(sort_keys.ARRIVALS) for each in oldest)])
        # A record is listed by its mail's arrival, unless it was found later.
        aged = self._listed(sort_keys.AGES + HELD.prefix, sort_keys.end_of(start[:_TIME_BYTES]), b"")
        found = {key for page in HELD.list_pages(self.stream, FOUND) for key, _ in page}
        older = filterfalse(found.__contains__, (each[_TIME_BYTES:] for each in aged))
        for key in heapq.merge(
            older, sorted(found, key=_position_in, reverse=True), key=_position_in, reverse=True
        ):
            if (own := _position_in(key)) < position:
                self._held_keys[own] = key
                yield own

    def _listed(self, prefix: bytes, below: bytes | None, above: bytes) -> Iterator[bytes]:
        while below:
            page = entries_under(self.stream.window, prefix, _STEP, below, descending=True)
            positions = [each.removeprefix(prefix) for each in page.items]
            yield from filter(above.__lt__, positions)
            below = page.cursor if positions and positions[-1] > above else None


def _position_in(key: bytes) -> bytes:
    return key[ID_BYTES : 2 * ID_BYTES + _TIME_BYTES]


def _as_member(key: bytes, held: Held) -> Member:
    """Returns as much of a held mail as its record has."""
    return Member(
        id=mail_in(key),
        arrival=sort_keys.arrival_in(_position_in(key)),
        time=held.mail.time if held.mail else held.time,
        fingerprint=Fingerprint(b"", b"", held.subject),
        batch_id=key[:ID_BYTES],
        action="hold",
        other_addressees=held.mail.other_addressees if held.mail else b"",
        **{name: getattr(held, name) for name in _SAME_FIELDS},
    )
