"""The window in one process's memory, for scans and training."""

import threading
from collections.abc import Sequence
from itertools import islice, pairwise
from typing import Any, Generic

from sortedcontainers import SortedSet

from mailflock.store import backlogs
from mailflock.store.change import Change
from mailflock.store.interface import Committed, Counts, Risk
from mailflock.store.items import B, Codec, M
from mailflock.store.postings import posted


class MemoryStore:
    def window(self, stream: str, size: int, codec: Codec[M, B]) -> "MemoryWindow[M, B]":
        return MemoryWindow()

    def streams_with_mail(self) -> set[str]:
        """None, as a window is known only to whoever opened it."""
        return set()

    def scrub(self) -> bool:
        return True

    def risks(self) -> dict[Risk, str]:
        return {"no_persistence": "the store is in memory, so a restart loses every verdict"}

    def close(self) -> None:
        """The windows go with their last user."""


class MemoryWindow(Generic[M, B]):
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._mails: dict[bytes, Any] = {}
        self._batches: dict[bytes, Any] = {}
        self._postings: dict[bytes, bytes] = {}
        self._records: dict[bytes, bytes] = {}
        self._entries = SortedSet()

    def look_up(self, keys: Sequence[bytes]) -> dict[bytes, bytes]:
        with self._lock:
            return {key: self._postings.get(key, b"") for key in keys}

    def batches(self, ids: Sequence[bytes]) -> list[tuple[B, list[M], bytes]]:
        with self._lock:
            batches = filter(None, map(self._batches.get, ids))
            return [
                (
                    b,
                    [self._mails[each] for each in b.exemplars],
                    self._records.get(backlogs.RECORD + b.id, b""),
                )
                for b in batches
            ]

    def mails(self, ids: Sequence[bytes]) -> list[M]:
        with self._lock:
            return list(filter(None, map(self._mails.get, ids)))

    def records(self, keys: Sequence[bytes]) -> list[bytes]:
        with self._lock:
            return [self._records.get(key, b"") for key in keys]

    def page(self, above: bytes, below: bytes, limit: int, *, descending: bool = False) -> list[bytes]:
        with self._lock:
            return list(islice(self._entries.irange(above, below, (False, False), descending), limit))

    def count_between(self, bounds: Sequence[bytes]) -> list[int]:
        with self._lock:
            return [end - start for start, end in pairwise(map(self._entries.bisect_left, bounds))]

    def counts(self) -> Counts:
        with self._lock:
            return Counts(len(self._mails), len(self._batches))

    def commit(self, change: Change) -> Committed[B] | None:
        with self._lock:
            batches = self._batches
            revisions = {
                each: batches[each].revision for each in change.expected_revisions if each in batches
            }
            plain = backlogs.resolved(change, revisions, self._records, lambda each: batches[each].exemplars)
            if not plain or not self._is_as_expected(change):
                return None
            self._write(plain[0])
            return Committed(len(self._mails), [(batches[each], rest) for each, rest in plain[1].items()])

    def check_writable(self) -> None:
        """It always is."""

    def resize(self) -> bool:
        return False

    def _is_as_expected(self, change: Change) -> bool:
        return (
            all(self._postings.get(key, b"") == seen for key, seen in change.expected_postings.items())
            and all(self._records.get(key, b"") == seen for key, seen in change.expected_records.items())
            and all(each in self._mails for each in change.drop_mails)
        )

    def _write(self, change: Change) -> None:
        for mail_id in change.drop_mails:
            del self._mails[mail_id]
        for batch_id in change.drop_batches:
            del self._batches[batch_id]
        for entry in change.drop_entries:
            self._entries.discard(entry)
        for member in change.put_mails:
            self._mails[member.id] = member
        for batch in change.put_batches:
            self._batches[batch.id] = batch
        for entry in change.put_entries:
            self._entries.add(entry)
        for key, each, keep in change.postings:
            if ids := posted(self._postings.pop(key, b""), each, keep):
                self._postings[key] = ids
        for key, record in change.put_records.items():
            self._records[key] = record
            if not record:
                del self._records[key]
