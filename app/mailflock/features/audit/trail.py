"""The audit trail: who said what about which batch."""

import dataclasses
import getpass
import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import msgspec

from mailflock.engine.ids import ID_BYTES
from mailflock.engine.pin import Verdict
from mailflock.reading.digests import concealed, digest
from mailflock.store.sort_keys import time_key
from mailflock.store.stream import Stream
from mailflock.store.tables import Page, Table, by_time, concealing, most_records
from mailflock.store.transaction import Transaction

Event = Literal[
    "set", "extended", "cleared", "lifted", "undone", "expired", "inherited", "replaced", "followed",
    "merged", "split", "confirmed", "withdrawn", "erased",
    "recalled", "restored", "released", "deleted", "dismissed",
    "block_added", "block_struck", "block_removed", "model_changed",
]  # fmt: skip
_STEP = 50
# The split that made a batch is its oldest entry, and few batches have more than a handful.
_MOST_SEARCHED = 200


class Entry(msgspec.Struct, frozen=True):
    time: float
    batch_id: bytes
    event: Event
    by: str
    note: str = ""
    before: Verdict | None = None
    after: Verdict | None = None
    other_batch_id: bytes = b""
    user: str = ""
    """The account, if the entry is about one. It then has no batch."""
    mails: int = 0
    """How many were recalled, restored, released, deleted or erased."""
    request: bytes = b""
    """A digest of the request that made it, by which a repeat is known."""
    correction: bytes = b""


AUDIT = Table("audit", Entry, dated=by_time, most=most_records, without_text=concealing("user"))
"""By time."""
BATCH_AUDIT = dataclasses.replace(AUDIT, name="batch-audit")
"""The same entries, by batch or account and then by time."""


@dataclass(frozen=True, slots=True)
class Author:
    """Who makes a change, and why."""

    name: str
    note: str = ""
    seen: frozenset[str] = frozenset()
    """The states that the change is meant for. With none, it is made on any."""
    request: bytes = b""

    def sign(self, tx: Transaction, event: Event, batch_id: bytes = b"", **details: Any) -> Entry:
        """Puts a change in the trail, in the commit that makes it. `details` are fields of `Entry`."""
        entry = Entry(tx.stream.now, batch_id, event, self.name, self.note, request=self.request, **details)
        tx.change.must_last |= event != "expired"
        AUDIT.add(tx, time_key(entry.time) + batch_id + event.encode(), entry)
        for each in filter(
            None, (batch_id, entry.other_batch_id, trail_id(entry.user) if entry.user else b"")
        ):
            BATCH_AUDIT.add(tx, each + time_key(entry.time) + event.encode(), entry)
        return entry


def local_user() -> str:
    """Returns who runs a command that opens the store itself, and so shows no token."""
    try:
        return os.environ.get("SUDO_USER") or getpass.getuser()
    except (KeyError, OSError):  # In a container, a user may have no name.
        return f"user {os.geteuid()}"


def trail_id(user: str) -> bytes:
    """Returns the id under which an account's entries are listed, like a batch's."""
    return digest(concealed(user), ID_BYTES)


def trail(
    stream: Stream, ids: Sequence[bytes] | None, limit: int, cursor: bytes | None = None
) -> Page[Entry]:
    """Returns a page of entries, the latest first. `ids` are all that a batch has had, or None for any."""
    if ids is None:
        page = AUDIT.page(stream, b"", limit, cursor, descending=True)
        return Page([entry for _, entry in page.items], page.cursor)
    pages = (BATCH_AUDIT.page(stream, each, limit + 1, cursor, descending=True) for each in ids)
    found = sorted(
        {key[ID_BYTES:]: entry for page in pages for key, entry in page.items}.items(), reverse=True
    )
    return Page([entry for _, entry in found[:limit]], found[limit - 1][0] if len(found) > limit else None)


def trail_across(streams: Sequence[Stream], listed_id: bytes, limit: int) -> list[Entry]:
    """Returns the latest entries of several streams. A request that changed several is there once."""
    found = [each for stream in streams for each in trail(stream, [listed_id], limit).items]
    found.sort(key=lambda each: each.note)
    once = {(each.request or round(each.time), each.event): each for each in found}
    return sorted(once.values(), key=by_time, reverse=True)[:limit]


def splits_of(stream: Stream, batch_id: bytes) -> list[Entry]:
    """Returns the splits that made a batch or took mail out of it, as far as the trail still says."""
    return [each for each in trail(stream, [batch_id], _MOST_SEARCHED).items if each.event == "split"]


def whole_trail(stream: Stream, ids: Sequence[bytes]) -> Iterator[Entry]:
    page = trail(stream, ids, _STEP)
    yield from page.items
    while page.cursor:
        page = trail(stream, ids, _STEP, page.cursor)
        yield from page.items
