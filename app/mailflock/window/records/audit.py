"""The audit trail: who said what about which batch."""

import time
from dataclasses import dataclass
from typing import Literal

import msgspec

from mailflock.store.change import Change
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
    """How many were recalled, restored, released or deleted."""


_BY_TIME = Records("audit", Entry)
_BY_BATCH = Records("batch-audit", Entry)


@dataclass(frozen=True, slots=True)
class Author:
    """Who makes a change, why, and for how many seconds that is remembered."""

    name: str
    note: str
    record_age: float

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
    ) -> None:
        now = time.time()
        entry = Entry(now, batch_id, event, self.name, self.note, before, after, other_batch_id, user, mails)
        _BY_TIME.put(change, time_key(now) + batch_id + event.encode(), entry, now + self.record_age)
        for each in filter(None, (batch_id, other_batch_id)):
            _BY_BATCH.put(change, each + time_key(now) + event.encode(), entry, now + self.record_age)


def trail(window: Window, batch_id: bytes | None, limit: int, cursor: bytes | None) -> Page[Entry]:
    """Latest first."""
    records = _BY_BATCH if batch_id else _BY_TIME
    page = records.page(window, batch_id or b"", limit, cursor, descending=True)
    return Page([entry for _, entry in page.items], page.cursor)
