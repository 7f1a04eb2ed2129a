"""Tables hold what is kept beside the window: pins, reports, alerts, the audit trail and the like.

Each kind of record is declared once, as a `Table`. Its expiry, its bound, its export and the privacy settings
follow from that declaration. A record changes in the same commit as the mails that it is about.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import KW_ONLY, dataclass
from functools import cached_property, partial
from itertools import chain
from operator import attrgetter
from typing import TYPE_CHECKING, Any, Generic, TypeAlias, TypeVar

import msgspec
from msgspec.structs import replace

from mailflock.engine.ids import ID_BYTES
from mailflock.engine.pin import Pin
from mailflock.reading.digests import concealed
from mailflock.settings import Settings
from mailflock.store import sort_keys
from mailflock.store.interface import Window, pack

if TYPE_CHECKING:
    from mailflock.store.stream import Stream
    from mailflock.store.transaction import Transaction

Item = TypeVar("Item")
Source: TypeAlias = "Stream | Transaction"
"""What can be read from. A transaction fails if what it has read changes before it commits."""

ONLY = b"."
"""The key of a table that has one record."""
by_time = attrgetter("time")
most_records = attrgetter("most_records")
_STEP, _TIME_BYTES = 100, 8


@dataclass(frozen=True, slots=True)
class Page(Generic[Item]):
    items: list[Item]
    cursor: bytes | None
    """Where the next page starts. It is None after the last."""


def entries_under(
    window: Window, prefix: bytes, limit: int, cursor: bytes | None = None, *, descending: bool = False
) -> Page[bytes]:
    above, below = prefix, sort_keys.end_of(prefix)
    if cursor:
        above, below = (above, prefix + cursor) if descending else (prefix + cursor, below)
    entries = window.page(above, below, limit + 1, descending=descending)
    return Page(entries[:limit], entries[limit - 1].removeprefix(prefix) if len(entries) > limit else None)


def _all_pages(read: Callable[[bytes | None], Page[Item]]) -> Iterator[list[Item]]:
    page = read(None)
    yield page.items
    while page.cursor:
        page = read(page.cursor)
        yield page.items


def count_under(window: Window, prefix: bytes) -> int:
    return window.count_between([prefix, sort_keys.end_of(prefix)])[0]


@dataclass(frozen=True)
class Table(Generic[Item]):
    """The records of one kind, in the order of their keys unless it `is_by_age`."""

    name: str
    """It is stored, so it can never change."""
    kind: type[Item]
    _: KW_ONLY
    dated: Callable[[Item], float | None] | None = None
    """Gives the time from which a record ages. One without a time stays until it is dropped."""
    kept: Callable[[Settings], float] = attrgetter("record_age")
    """Gives the age at which a record goes."""
    most: Callable[[Settings], int] | None = None
    """Gives the number of dated records past which the oldest go sooner."""
    without_text: Callable[[Item], Item] | None = None
    """Gives a record as it may be stored with `keep_text` off."""
    is_exported: bool = True
    listed: Callable[[Item], Sequence[bytes]] | None = None
    """Gives a record's places in the table's own lists. Each is a list's name, and then what it sorts by."""
    is_by_age: bool = False
    """All its records are dated, and are listed by that alone. This saves each an entry, but finding some by
    the start of their keys then goes through all."""

    @cached_property
    def prefix(self) -> bytes:
        return self.name.encode() + b":"

    @cached_property
    def _listing(self) -> bytes:
        return (sort_keys.AGES if self.is_by_age else sort_keys.RECORDS) + self.prefix

    @cached_property
    def decode(self) -> Callable[[bytes], Item]:
        return msgspec.msgpack.Decoder(self.kind).decode

    def get(self, source: Source, key: bytes) -> Item | None:
        (stored,) = source.records([self.prefix + key])
        return self.decode(stored) if stored else None

    def get_all(self, source: Source, keys: Sequence[bytes]) -> dict[bytes, Item]:
        stored = source.records([self.prefix + key for key in keys]) if keys else []
        return {key: self.decode(each) for key, each in zip(keys, stored, strict=True) if each}

    def page(
        self,
        source: Source,
        under: bytes,
        limit: int,
        cursor: bytes | None = None,
        *,
        descending: bool = False,
    ) -> Page[tuple[bytes, Item]]:
        """Returns some of the records whose keys start with `under` and are longer."""
        start = self._listing + (b"" if self.is_by_age else under)
        page = entries_under(source.window, start, limit, cursor, descending=descending)
        keys = [entry[len(self._listing) + _TIME_BYTES * self.is_by_age :] for entry in page.items]
        found = self.get_all(source, [key for key in keys if key.startswith(under)])
        if self.is_by_age:  # Two writers at once may leave a second entry, until the sweep comes to it.
            found = {key: item for key, item in found.items() if self.age_entry(key, item) in page.items}
        return Page(list(found.items()), page.cursor)

    def pages(self, source: Source, under: bytes = b"") -> Iterator[list[tuple[bytes, Item]]]:
        return _all_pages(partial(self.page, source, under, _STEP))

    def scan(self, source: Source, under: bytes = b"") -> Iterator[tuple[bytes, Item]]:
        return chain.from_iterable(self.pages(source, under))

    def count(self, source: Source, under: bytes = b"") -> int:
        return (
            sum(1 for _ in self.scan(source, under))
            if self.is_by_age and under
            else count_under(source.window, self._listing + under)
        )

    def list_page(
        self, source: Source, name: bytes, limit: int, cursor: bytes | None = None
    ) -> Page[tuple[bytes, Item]]:
        """Returns some of the records whose places start with `name`, in the order of those."""
        page = entries_under(source.window, sort_keys.LISTS + self.prefix + name, limit, cursor)
        keys = [entry[-1 - entry[-1] : -1] for entry in page.items]
        return Page(list(self.get_all(source, keys).items()), page.cursor)

    def list_pages(self, source: Source, name: bytes) -> Iterator[list[tuple[bytes, Item]]]:
        return _all_pages(partial(self.list_page, source, name, _STEP))

    def list_count(self, source: Source, name: bytes, below: bytes = sort_keys.end_of(b"")) -> int:
        start = sort_keys.LISTS + self.prefix + name
        return source.window.count_between([start, start + below])[0]

    def put(self, tx: "Transaction", key: bytes, item: Item | None) -> None:
        """Puts a record in the place of any that the key has. None drops it."""
        self.write(tx, key, self.get(tx, key) if self.dated else None, item)

    def add(self, tx: "Transaction", key: bytes, item: Item) -> None:
        """Puts a record under a key that is known to be new, which saves reading it."""
        self.write(tx, key, None, item)

    def write(self, tx: "Transaction", key: bytes, before: Item | None, after: Item | None) -> None:
        """Every change of a record goes through here, and keeps the table's lists in step."""
        tx.change.records[self.prefix + key] = b"" if after is None else pack(after)
        if not self.is_by_age:
            tx.change.entries[self._listing + key] = after is not None
        for item, is_put in ((before, False), (after, True)):
            if item is not None and (entry := self.age_entry(key, item)):
                tx.change.entries[entry] = is_put
            for place in self.listed(item) if self.listed and item is not None else ():
                tx.change.entries[sort_keys.LISTS + self.prefix + place + key + bytes([len(key)])] = is_put

    def move_all(self, tx: "Transaction", under: bytes, batch_id: bytes) -> None:
        """Gives the records under a prefix to another batch, in a table whose keys start with a batch id."""
        for key, item in list(self.scan(tx, under)):
            self.write(tx, key, item, None)
            self.add(tx, batch_id + key[ID_BYTES:], item)

    def expire(self, tx: "Transaction", key: bytes, item: Item) -> None:
        """Drops a record that is too old, or one too many."""
        self.write(tx, key, item, None)

    def age_entry(self, key: bytes, item: Item) -> bytes | None:
        """Returns the record's entry in the table's list by age, if it ages."""
        time = self.dated(item) if self.dated else None
        return None if time is None else sort_keys.AGES + self.prefix + sort_keys.time_key(time) + key

    def edit_all(self, stream: "Stream", edit: Callable[[bytes, Item], Item | None]) -> Iterator[int]:
        """Puts each record through `edit`, where None drops it. Yields how many each step changed."""

        def plan(keys: list[bytes], tx: "Transaction") -> int:
            for key, item in (found := self.get_all(tx, keys)).items():
                self.write(tx, key, item, edit(key, item))
            return len(found)

        for page in self.pages(stream):
            keys = [key for key, item in page if edit(key, item) != item]
            yield stream.transact(partial(plan, keys))


def concealing(*addresses: str, texts: Sequence[str] = ()) -> Callable[[Any], Any]:
    """Returns a `without_text` that turns fields with addresses into digests, and empties those with text."""

    def without_text(record: Any) -> Any:
        values = {name: getattr(record, name) for name in addresses}
        digests = {
            name: concealed(each) if isinstance(each, str) else tuple(map(concealed, each))
            for name, each in values.items()
        }
        return replace(record, **digests, **dict.fromkeys(texts, ""))

    return without_text


class Due(msgspec.Struct, frozen=True):
    time: float
    cursor: bytes | None = None
    """The mails up to here are done."""


PINS = Table("pin", Pin, is_exported=False)
"""By batch. A pin is read with its batch, and written only by `Transaction.put_batch`."""
LOANS = Table("loan", str, is_exported=False)
"""By batch, the state in which its verdict has yet to be passed on to the outbound stream."""
RECALLS_DUE = Table("recall-due", Due, dated=by_time, kept=lambda _: 86400, is_exported=False)
"""By batch, or by batch and mail, what a verdict or rule with a recall has yet to be tried on."""
