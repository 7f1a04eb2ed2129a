"""What a store must do. It holds five things for each stream, and changes them only all at once.

- mails, by id
- batches, by id, each with a pin and with a backlog of what it has yet to take in
- postings: for an index key, the ids last put under it, newest first, as one byte string
- records: byte strings by key, whose meaning is the caller's
- entries: one sorted set of byte strings, which the caller uses for every list
"""

from collections.abc import Sequence
from pathlib import Path
from typing import Literal, NamedTuple, Protocol

import msgspec

from mailflock.engine.batch import Batch
from mailflock.engine.member import Member
from mailflock.errors import InputError
from mailflock.store.change import Change
from mailflock.store.index import Ballot

FORMAT_VERSION = 2

Risk = Literal["emptied", "evicting", "no_persistence"]

pack = msgspec.msgpack.Encoder().encode
unpack_mail = msgspec.msgpack.Decoder(Member).decode
unpack_batch = msgspec.msgpack.Decoder(Batch).decode


def checked_format(found: int, where: str) -> int:
    """Returns the format of something stored, or raises `InputError` if a later release wrote it."""
    if not 1 <= found <= FORMAT_VERSION:
        raise InputError(
            f"{where} has format version {found}, and this mailflock reads 1 to {FORMAT_VERSION}"
        )
    return found


class Counts(NamedTuple):
    mails: int
    batches: int


class StoredBatch(NamedTuple):
    batch: Batch
    exemplars: list[Member]
    backlog: bytes
    pin: bytes


class Fetched(NamedTuple):
    postings: dict[bytes, bytes]
    batches: list[StoredBatch]
    records: dict[bytes, bytes]


class Committed(NamedTuple):
    mails: int
    """How many the window holds afterwards."""
    behind: list[tuple[Batch, bytes]]
    """The change's batches that have a backlog afterwards, each with that."""


class Window(Protocol):
    """One stream in a store. It is safe to share between threads, and raises trouble as `StoreError`."""

    def look_up(self, keys: Sequence[bytes]) -> dict[bytes, bytes]:
        """Returns the ids under each key, which are empty where there are none."""

    def batches(self, ids: Sequence[bytes]) -> list[StoredBatch]:
        """Returns those that exist, in the order asked for. No id may be asked for twice."""

    def fetch(self, ballots: Sequence[Ballot], record_keys: Sequence[bytes]) -> Fetched:
        """Returns the ids under the ballots' keys.

        If that saves a trip, it also returns the batches that the ballots elect, and the records.
        """

    def mails(self, ids: Sequence[bytes]) -> list[Member]:
        """Returns those that exist, in the order asked for."""

    def records(self, keys: Sequence[bytes]) -> list[bytes]:
        """Returns one for each key, which is empty where there is none."""

    def page(self, above: bytes, below: bytes, limit: int, *, descending: bool = False) -> list[bytes]:
        """Returns the entries strictly between the bounds."""

    def count_between(self, bounds: Sequence[bytes]) -> list[int]:
        """Returns how many entries there are from each of the rising bounds up to the next."""

    def counts(self) -> Counts: ...

    def time(self) -> float:
        """Returns what the clock of the store's host shows. Only `Clock` may believe it."""

    def commit(self, change: Change) -> Committed | None:
        """Applies the change, or returns None if another writer came first."""

    def check_writable(self) -> None:
        """Raises what the commit of a new mail would raise, and adds nothing."""

    def resize(self) -> bool:
        """Takes one short step towards the layout for its size, and says whether more remain."""

    def format(self) -> int:
        """Returns the format that the stream is marked with."""

    def mark_format(self) -> None:
        """Marks the stream with today's format, which earlier releases refuse."""


class Store(Protocol):
    name: str
    """How messages call it. It never has a password."""

    def window(self, stream: str, size: int) -> Window:
        """Returns a stream's window. A new one is laid out for about `size` mails."""

    def stream_names(self) -> set[str]:
        """Returns the streams that any process has written to. It may be slow."""

    def scrub(self) -> bool:
        """Overwrites what copies of dropped data it can without stalling a writer. False if some remain."""

    def risks(self) -> dict[Risk, str]:
        """Returns how the store is set up to lose data now, and what to change."""

    def is_used_by_others(self) -> bool:
        """Says whether a service may be running on the store."""

    def back_up(self, label: str) -> Path | None:
        """Copies the store to a file with that label in its name. It may raise `OSError` too."""

    def close(self) -> None: ...
