"""What is kept beside the window and outlasts it: pins, alerts, the audit trail and the like.

A record changes in the same commit as the mails that it is about.
"""

import os
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Generic, TypeVar

import msgspec

from mailflock.store.change import Change
from mailflock.window import sort_keys
from mailflock.window.stored import Window

Item = TypeVar("Item")
_STEP = 100
_EXPIRY_BYTES = len(sort_keys.EXPIRIES) + 8


@dataclass(frozen=True, slots=True)
class Page(Generic[Item]):
    items: list[Item]
    cursor: bytes | None
    """Where the next page starts; None after the last."""


def entries_under(
    window: Window, prefix: bytes, limit: int, cursor: bytes | None, *, descending: bool = False
) -> Page[bytes]:
    above, below = prefix, sort_keys.end_of(prefix)
    if cursor:
        above, below = (above, prefix + cursor) if descending else (prefix + cursor, below)
    entries = window.page(above, below, limit + 1, descending=descending)
    return Page(entries[:limit], entries[limit - 1].removeprefix(prefix) if len(entries) > limit else None)


class Records(Generic[Item]):
    """Those of one kind, in the order of their keys. `name` is stored, so it can never change."""

    def __init__(self, name: str, kind: type[Item]) -> None:
        self.name = name
        self._prefix = name.encode() + b":"
        self._decode = msgspec.msgpack.Decoder(kind).decode

    def get(self, window: Window, key: bytes) -> Item | None:
        return self.get_all(window, [key]).get(key)

    def get_all(self, window: Window, keys: Sequence[bytes]) -> dict[bytes, Item]:
        stored = self.fetch(window, keys)
        return {key: self._decode(each) for key, each in zip(keys, stored, strict=True) if each}

    def fetch(self, window: Window, keys: Sequence[bytes]) -> list[bytes]:
        return window.records([self._prefix + key for key in keys]) if keys else []

    def watch(self, window: Window, key: bytes, change: Change) -> Item | None:
        """Gets a record, and makes `change` fail if it is no longer the same by then."""
        (stored,) = window.records([self._prefix + key])
        change.expected_records[self._prefix + key] = stored
        return self._decode(stored) if stored else None

    def expect(self, change: Change, key: bytes, seen: Item | None) -> None:
        """As `watch`, for a kind whose fields have never changed."""
        change.expected_records[self._prefix + key] = b"" if seen is None else msgspec.msgpack.encode(seen)

    def page(
        self, window: Window, under: bytes, limit: int, cursor: bytes | None, *, descending: bool = False
    ) -> Page[tuple[bytes, Item]]:
        """Those whose keys start with `under` and are longer."""
        start = sort_keys.RECORDS + self._prefix
        page = entries_under(window, start + under, limit, cursor, descending=descending)
        found = self.get_all(window, [entry.removeprefix(start) for entry in page.items])
        return Page(list(found.items()), page.cursor)

    def scan(self, window: Window, under: bytes = b"") -> Iterator[tuple[bytes, Item]]:
        return chain.from_iterable(self.pages(window, under))

    def pages(self, window: Window, under: bytes = b"") -> Iterator[list[tuple[bytes, Item]]]:
        page = self.page(window, under, _STEP, None)
        if page.items:
            yield page.items
        while page.cursor:
            page = self.page(window, under, _STEP, page.cursor)
            yield page.items

    def count(self, window: Window) -> int:
        start = sort_keys.RECORDS + self._prefix
        return window.count_between([start, sort_keys.end_of(start)])[0]

    def drop_earliest(self, window: Window, most: int, after: bytes) -> bytes:
        """Some of those that expire first, from `after` on. Returns where to go on; empty at the end."""
        entries = window.page(after or sort_keys.EXPIRIES, sort_keys.end_of(sort_keys.EXPIRIES), 10 * _STEP)
        own = [each for each in entries if each.startswith(self._prefix, _EXPIRY_BYTES)][
            : min(most, 3 * _STEP)
        ]
        _drop_by_expiry(window, own)
        return (own or entries or [b""])[-1]

    def rewriting(self, window: Window, key: bytes, edit: Callable[[Item], Item]) -> Change:
        if (found := self.watch(window, key, change := Change())) is not None:
            self.put(change, key, edit(found))
        return change

    def expiring(self, ends: Mapping[bytes, float]) -> Change:
        """Earlier than they would have."""
        return Change(
            put_entries=[sort_keys.EXPIRIES + time_key(at) + self._prefix + key for key, at in ends.items()]
        )

    def put(self, change: Change, key: bytes, value: Item, expires: float | None = None) -> None:
        """A key that was once given an expiry goes at that time, unless that is cancelled."""
        key = self._prefix + key
        change.put_records[key] = msgspec.msgpack.encode(value)
        change.put_entries.append(sort_keys.RECORDS + key)
        if expires:
            change.put_entries.append(sort_keys.EXPIRIES + time_key(expires) + key)

    def cancel_expiry(self, change: Change, key: bytes, expires: float) -> None:
        change.drop_entries.append(sort_keys.EXPIRIES + time_key(expires) + self._prefix + key)

    def drop(self, change: Change, key: bytes) -> None:
        _drop(change, self._prefix + key)

    def dropping(self, key: bytes) -> Change:
        self.drop(change := Change(), key)
        return change


def time_key(seconds: float) -> bytes:
    return round(seconds * 1e6).to_bytes(8)


def new_key(seconds: float) -> bytes:
    """In order of time, and as long as the id of a mail or batch. Its last bits are random."""
    return (round(seconds * 1e3) << 20 | int.from_bytes(os.urandom(3)) >> 4).to_bytes(8)


def drop_expired(window: Window) -> bool:
    """Some of them. True if there may be more."""
    due = window.page(sort_keys.EXPIRIES, sort_keys.EXPIRIES + time_key(time.time()), _STEP)
    _drop_by_expiry(window, due)
    return len(due) == _STEP


def _drop_by_expiry(window: Window, entries: list[bytes]) -> None:
    change = Change(drop_entries=list(entries))
    for entry in entries:
        _drop(change, entry[_EXPIRY_BYTES:])
    if entries:
        window.commit(change)


def _drop(change: Change, key: bytes) -> None:
    change.put_records[key] = b""
    change.drop_entries.append(sort_keys.RECORDS + key)
