"""The audit trail: who said what about which batch."""

import getpass
import os
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

import msgspec

from mailflock.store.change import Change
from mailflock.store.items import ID_BYTES
from mailflock.window.member import concealed, digest
from mailflock.window.pin import Verdict
from mailflock.window.records.records import Page, Records, time_key
from mailflock.window.stored import Window

Event = Literal[
    "set",
    "lifted",
    "undone",
    "expired",
    "inherited",
    "merged",
    "split",
    "confirmed",
    "withdrawn",
    "erased",
    "recalled",
    "restored",
    "released",
    "deleted",
    "dismissed",
    "replaced",
    "block_added",
    "block_struck",
    "block_removed",
    "model_changed",
]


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


_STEP = 50
_BY_TIME = Records("audit", Entry)
_BY_BATCH = Records("batch-audit", Entry)
TRAILS = (_BY_TIME, _BY_BATCH)


@dataclass(frozen=True, slots=True)
class Author:
    """Who makes a change, why, and for how many seconds that is remembered."""

    name: str
    note: str
    record_age: float
    seen: frozenset[str] = frozenset()
    """The states that the change is meant for. With none, it is made on any."""
    request: bytes = b""

    def sign(
        self,
        change: Change,
        batch_id: bytes,
        event: Event,
        before: Verdict | None = None,
        after: Verdict | None = None,
        other_batch_id: bytes = b"",
        *,
        user: str = "",
        mails: int = 0,
        correction: bytes = b"",
    ) -> None:
        now = time.time()
        change.must_last |= event != "expired"
        what = (before, after, other_batch_id, user, mails, self.request, correction)
        entry = Entry(now, batch_id, event, self.name, self.note, *what)
        _BY_TIME.put(change, time_key(now) + batch_id + event.encode(), entry, now + self.record_age)
        for each in filter(None, (batch_id, other_batch_id, trail_id(user) if user else b"")):
            _BY_BATCH.put(change, each + time_key(now) + event.encode(), entry, now + self.record_age)


def local_user() -> str:
    """Who runs a command that opens the store itself, and so shows no token."""
    try:
        return os.environ.get("SUDO_USER") or getpass.getuser()
    except (KeyError, OSError):  # In a container, a user may have no name.
        return f"user {os.geteuid()}"


def trail_id(user: str) -> bytes:
    """An account's entries are listed like a batch's."""
    return digest(concealed(user), ID_BYTES)


def trail(window: Window, ids: Sequence[bytes] | None, limit: int, cursor: bytes | None) -> Page[Entry]:
    """Latest first. `ids` are all that a batch has had."""
    if ids is None:
        page = _BY_TIME.page(window, b"", limit, cursor, descending=True)
        return Page([entry for _, entry in page.items], page.cursor)
    pages = (_BY_BATCH.page(window, each, limit + 1, cursor, descending=True) for each in ids)
    found = sorted(
        {key[ID_BYTES:]: entry for page in pages for key, entry in page.items}.items(), reverse=True
    )
    return Page([entry for _, entry in found[:limit]], found[limit - 1][0] if len(found) > limit else None)


def whole_trail(window: Window, ids: Sequence[bytes]) -> Iterator[Entry]:
    page = trail(window, ids, _STEP, None)
    yield from page.items
    while page.cursor:
        page = trail(window, ids, _STEP, page.cursor)
        yield from page.items


def noting(author: Author, event: Event, mails: int = 0) -> Change:
    """An entry that is about no one batch."""
    author.sign(change := Change(), b"", event, mails=mails)
    return change
