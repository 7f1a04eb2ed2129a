"""The work that a mail host has to do on a mail: one record for each host and mail, and its way.

    ordered ──▶ waiting ──claimed──▶ the agent looks ──begun──▶ it acts ──▶ done, gone, failed and so on

Invariants:

- A later order takes the place of an earlier one, so a mail has one task at a time on a host.
- An agent acts only after the store has its report `begun`, and has answered that the order still stands.
- Work is handed out until its end is reported, and each step is safe to repeat. So nothing needs a lease:
  a host's agent and its commands take turns under a lock of their own.
- The end of a task changes the records of held and recalled mail in the same commit, so it counts once.
"""

from collections.abc import Sequence
from typing import Literal

import msgspec
from msgspec.structs import replace

from mailflock.engine.batch import LoadedBatch
from mailflock.engine.ids import ID_BYTES
from mailflock.engine.member import Member
from mailflock.reading.digests import digest
from mailflock.store.queries import ids_of_batch
from mailflock.store.sort_keys import time_key
from mailflock.store.stream import Stream
from mailflock.store.tables import Page, Source, Table, most_records
from mailflock.store.transaction import Transaction

Task = Literal["release", "delete", "recall", "restore"]
State = Literal["waiting", "done", "gone", "not_found", "failed", "dropped"]
"""`gone` means that the host has nothing of the mail, and `not_found` that a recipient there has no copy."""

DUE, BY_ORDER = b"d", b"o"


class Work(msgspec.Struct, frozen=True):
    task: Task
    host: str
    order_id: bytes
    time: float
    by: str
    note: str = ""
    held: bytes = b""
    """For a mail in the queue, this is the key of its record, after the batch's id."""
    is_its_server: bool = False
    """The held mail names this host's Postfix."""
    all_users: bool = False
    has_agent: bool = True
    """If not, the command that gave the order does the work, by its own settings."""
    state: State = "waiting"
    due: float | None = None
    """From when it is handed out. It is None once the work has ended."""
    tries: int = 0
    is_begun: bool = False
    detail: str = ""
    found: int = 0
    moved: int = 0
    """The last try found so many copies to move, and moved so many of them."""

    def ended(self, state: State, detail: str = "") -> "Work":
        return replace(self, state=state, due=None, detail=detail)


def _places(work: Work) -> list[bytes]:
    name = due_for(work.host, b"" if work.has_agent else work.order_id)
    return [BY_ORDER + work.order_id, *([] if work.due is None else [name + time_key(work.due)])]


WORK = Table(
    "work",
    Work,
    dated=lambda work: None if work.due and work.has_agent else work.time,
    most=most_records,
    without_text=lambda work: replace(work, detail=""),
    is_exported=False,
    listed=_places,
)
"""By the id that its batch had then, the mail, and the host's queue or its mailboxes."""


def due_for(host: str, order_id: bytes = b"") -> bytes:
    """Names the list of the work that a host's agent has to do, or else the command that gave this order."""
    return DUE + digest(host + order_id.hex(), 8)


def work_key(batch_id: bytes, mail_id: bytes, host: str, held: bytes = b"") -> bytes:
    return batch_id + mail_id + digest(f"{host} {held.hex()}", 8)


def mail_of(key: bytes) -> bytes:
    return key[ID_BYTES : 2 * ID_BYTES]


def work_on(source: Source, ids: Sequence[bytes], mail_id: bytes = b"") -> dict[bytes, Work]:
    """Returns the work on a batch, or on one of its mails. `ids` are all that the batch has had."""
    return {key: work for each in ids for key, work in WORK.scan(source, each + mail_id)}


def page_of_work(
    stream: Stream, batch_id: bytes, limit: int, cursor: bytes | None
) -> Page[tuple[bytes, Work]]:
    """Returns some of the work on a batch. A cursor is a key without the batch's id."""
    pages = (WORK.page(stream, each, limit + 1, cursor) for each in ids_of_batch(stream, batch_id))
    found = sorted((each for page in pages for each in page.items), key=lambda each: each[0][ID_BYTES:])
    return Page(found[:limit], found[limit - 1][0][ID_BYTES:] if len(found) > limit else None)


def move_work(tx: Transaction, member: Member, source: LoadedBatch, batch_id: bytes) -> None:
    for each in source.ids:
        WORK.move_all(tx, each + member.id, batch_id)


def drop_work_of(stream: Stream, host: str) -> None:
    """Ends all that a host has yet to do."""

    def plan(tx: Transaction) -> bool:
        for key, work in (found := WORK.list_page(tx, due_for(host), 100).items):
            WORK.put(tx, key, work.ended("dropped", "its agent was forgotten"))
        return bool(found)

    while stream.transact(plan):
        pass
