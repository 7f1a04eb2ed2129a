"""The window in one process's memory, for scans and training."""

import threading
import time
from collections.abc import Sequence
from itertools import chain, islice, pairwise, repeat

from sortedcontainers import SortedSet

from mailflock.engine.batch import Batch
from mailflock.engine.member import Member
from mailflock.kernel import native
from mailflock.store.change import BACKLOG, PIN, Change, as_plain_writes, keys_posted
from mailflock.store.index import Ballot, keys_on
from mailflock.store.interface import FORMAT_VERSION, Committed, Counts, Fetched, Risk, StoredBatch


class MemoryStore:
    """Each window is known only to whoever opened it, and goes with its last user."""

    name = "the store in memory"

    def window(self, stream: str, size: int) -> "MemoryWindow":
        return MemoryWindow()

    def stream_names(self) -> set[str]:
        return set()

    def scrub(self) -> bool:
        return True

    def risks(self) -> dict[Risk, str]:
        return {"no_persistence": "the store is in memory, so a restart loses every verdict"}

    def is_used_by_others(self) -> bool:
        return False

    def back_up(self, label: str) -> None:
        pass

    def close(self) -> None:
        pass


class MemoryWindow:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._mails: dict[bytes, Member] = {}
        self._batches: dict[bytes, Batch] = {}
        self._postings: dict[bytes, bytes] = {}
        self._records: dict[bytes, bytes] = {}
        self._entries = SortedSet()

    def look_up(self, keys: Sequence[bytes]) -> dict[bytes, bytes]:
        with self._lock:
            return dict(zip(keys, map(self._postings.get, keys, repeat(b"")), strict=True))

    def batches(self, ids: Sequence[bytes]) -> list[StoredBatch]:
        with self._lock:
            return [
                StoredBatch(
                    batch,
                    list(map(self._mails.__getitem__, batch.exemplars)),
                    self._records.get(BACKLOG + batch.id, b""),
                    self._records.get(PIN + batch.id, b""),
                )
                for batch in filter(None, map(self._batches.get, ids))
            ]

    def fetch(self, ballots: Sequence[Ballot], record_keys: Sequence[bytes]) -> Fetched:
        return Fetched(self.look_up(list(keys_on(ballots))), [], {})

    def mails(self, ids: Sequence[bytes]) -> list[Member]:
        with self._lock:
            return list(filter(None, map(self._mails.get, ids)))

    def records(self, keys: Sequence[bytes]) -> list[bytes]:
        with self._lock:
            return list(map(self._records.get, keys, repeat(b"")))

    def page(self, above: bytes, below: bytes, limit: int, *, descending: bool = False) -> list[bytes]:
        with self._lock:
            return list(islice(self._entries.irange(above, below, (False, False), descending), limit))

    def count_between(self, bounds: Sequence[bytes]) -> list[int]:
        with self._lock:
            return [end - start for start, end in pairwise(map(self._entries.bisect_left, bounds))]

    def counts(self) -> Counts:
        with self._lock:
            return Counts(len(self._mails), len(self._batches))

    def time(self) -> float:
        return time.time()

    def commit(self, change: Change) -> Committed | None:
        with self._lock:
            keys = [*change.expected_postings, *chain.from_iterable(map(keys_posted, change.postings))]
            postings = dict(zip(keys, map(self._postings.get, keys, repeat(b"")), strict=True))
            if (
                not (plain := as_plain_writes(change, self._batches, self._records))
                or not change.expected_postings.items() <= postings.items()
                or not all(map(self._mails.__contains__, change.drop_mails))
            ):
                return None
            self._write(plain[0], postings)
            return Committed(len(self._mails), [(self._batches[key], rest) for key, rest in plain[1].items()])

    def check_writable(self) -> None:
        pass

    def resize(self) -> bool:
        return False

    def format(self) -> int:
        return FORMAT_VERSION

    def mark_format(self) -> None:
        pass

    def _write(self, change: Change, postings: dict[bytes, bytes]) -> None:
        for mail_id in change.drop_mails:
            del self._mails[mail_id]
        for batch_id in change.drop_batches:
            del self._batches[batch_id]
        self._mails |= change.put_mails
        self._batches |= change.put_batches
        for entry, is_put in change.entries.items():
            self._entries.add(entry) if is_put else self._entries.discard(entry)
        native.apply_postings(postings, change.postings)
        for kept, written in ((self._postings, postings), (self._records, change.records)):
            for key, value in written.items():
                kept[key] = value
                if not value:
                    del kept[key]
