"""What a store must do. It holds five things for each stream, and changes them only all at once.

- mails, by id
- batches, by id, each with a backlog of what it has yet to take in
- postings: for an index key, the ids last put under it, newest first, as one byte string
- records: byte strings by key, whose meaning is the caller's
- entries: one sorted set of byte strings, which the caller uses for every list
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Generic, Literal, NamedTuple, Protocol

from mailflock.errors import InputError
from mailflock.store.change import Change
from mailflock.store.items import B, Codec, M

FORMAT_VERSION = 1

Risk = Literal["emptied", "evicting", "no_persistence"]


class Counts(NamedTuple):
    mails: int
    batches: int


@dataclass(frozen=True, slots=True)
class Committed(Generic[B]):
    mails: int
    """In the window afterwards."""
    behind: list[tuple[B, bytes]]
    """The change's batches that have a backlog afterwards, each with that."""


class Window(Protocol[M, B]):
    """One stream in a store. Safe to share between threads. Trouble is raised as `StoreError`."""

    def look_up(self, keys: Sequence[bytes]) -> dict[bytes, bytes]:
        """The ids under each key; empty where there are none."""

    def batches(self, ids: Sequence[bytes]) -> list[tuple[B, list[M], bytes]]:
        """Those that exist, each with its exemplars and its backlog, in the order asked for."""

    def mails(self, ids: Sequence[bytes]) -> list[M]:
        """Those that exist, in the order asked for."""

    def records(self, keys: Sequence[bytes]) -> list[bytes]:
        """One for each key; empty where there is none."""

    def page(self, above: bytes, below: bytes, limit: int, *, descending: bool = False) -> list[bytes]:
        """Entries strictly between the bounds."""

    def count_between(self, bounds: Sequence[bytes]) -> list[int]:
        """How many entries there are from each of the rising bounds up to the next."""

    def counts(self) -> Counts: ...

    def commit(self, change: Change) -> Committed[B] | None:
        """None if another writer came first."""

    def check_writable(self) -> None:
        """Raises what the commit of a new mail would raise, and adds nothing."""

    def resize(self) -> bool:
        """One short step towards the layout for the size that it was opened with. True if more remain."""


class Store(Protocol):
    def window(self, stream: str, size: int, codec: Codec[M, B]) -> Window[M, B]:
        """Creates the stream if it is new, laid out for about `size` mails."""

    def streams_with_mail(self) -> set[str]:
        """Those that hold mail from any process, past or present. May be slow."""

    def scrub(self) -> bool:
        """Overwrites what copies of dropped data it can, and stalls no writer. False if some remain."""

    def risks(self) -> dict[Risk, str]:
        """How it is set up to lose data now, and what to change."""

    def close(self) -> None: ...


def check_format(found: int, where: str, latest: int = FORMAT_VERSION) -> None:
    if not FORMAT_VERSION <= found <= latest:
        known = " and ".join(map(str, range(FORMAT_VERSION, latest + 1)))
        raise InputError(f"{where} has format version {found}, and this mailflock reads {known}")
