"""What a store must do. It holds five things for each stream, and changes them only all at once.

- mails, by id
- batches, by id
- postings: for an index key, the ids last put under it, newest first, as one byte string
- records: byte strings by key, which `records` gives their meaning
- entries: one sorted set of byte strings, which `orders` uses for every list
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, Protocol

from mailflock.errors import InputError
from mailflock.window.batch import Batch, LoadedBatch
from mailflock.window.member import Member

FORMAT_VERSION = 1


class Posting(NamedTuple):
    key: bytes
    id: bytes
    keep: int
    """Puts `id` first under `key` and keeps this many ids. 0 takes `id` out instead."""


@dataclass(slots=True)
class Change:
    """Applied whole, and only if the window is still as the writer saw it.

    That is: all that is expected holds, and each mail to drop is still there. Drops come before puts.
    """

    expected_revisions: dict[bytes, int] = field(default_factory=dict)
    expected_postings: dict[bytes, bytes] = field(default_factory=dict)
    expected_records: dict[bytes, bytes] = field(default_factory=dict)
    put_mails: list[Member] = field(default_factory=list)
    drop_mails: list[bytes] = field(default_factory=list)
    put_batches: list[Batch] = field(default_factory=list)
    drop_batches: list[bytes] = field(default_factory=list)
    postings: list[Posting] = field(default_factory=list)
    put_entries: list[bytes] = field(default_factory=list)
    drop_entries: list[bytes] = field(default_factory=list)
    put_records: dict[bytes, bytes] = field(default_factory=dict)
    """An empty one is dropped."""


class Counts(NamedTuple):
    mails: int
    batches: int


class Window(Protocol):
    """One stream in a store. Safe to share between threads. Trouble is raised as `StoreError`."""

    def look_up(self, keys: Sequence[bytes]) -> dict[bytes, bytes]:
        """The ids under each key; empty where there are none."""

    def batches(self, ids: Sequence[bytes]) -> list[LoadedBatch]:
        """Those that exist, in the order asked for."""

    def mails(self, ids: Sequence[bytes]) -> list[Member]:
        """Those that exist, in the order asked for."""

    def records(self, keys: Sequence[bytes]) -> list[bytes]:
        """One for each key; empty where there is none."""

    def page(self, above: bytes, below: bytes, limit: int, *, descending: bool = False) -> list[bytes]:
        """Entries strictly between the bounds."""

    def count_between(self, bounds: Sequence[bytes]) -> list[int]:
        """How many entries there are from each of the rising bounds up to the next."""

    def counts(self) -> Counts: ...

    def commit(self, change: Change) -> int | None:
        """The number of mails in the window afterwards, or None if another writer came first."""


class Store(Protocol):
    def window(self, stream: str, size: int) -> Window:
        """Creates the stream if it is new, laid out for about `size` mails."""

    def streams_with_mail(self) -> set[str]:
        """Those that hold mail from any process, past or present. May be slow."""

    def scrub(self) -> None:
        """Removes what copies of dropped data the store can."""

    def close(self) -> None: ...


def check_format(found: int, where: str) -> None:
    if found != FORMAT_VERSION:
        raise InputError(f"{where} has format version {found}, and this mailflock reads {FORMAT_VERSION}")
