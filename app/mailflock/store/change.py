"""A write to one stream of a store, and what it does to postings and backlogs.

`redis/lua/commit.lua` does the same inside Redis.
"""

from collections.abc import Collection, Mapping
from operator import attrgetter
from typing import NamedTuple

import msgspec
from msgspec.structs import replace

from mailflock.engine.batch import Batch
from mailflock.engine.ids import ID_BYTES
from mailflock.engine.member import Member

NO_REVISION = -1
"""A revision that no batch has. To expect it is to ask for the backlog at once."""

# A batch's backlog and its pin are records under its id, and are read with it. An entry lists each backlog.
BACKLOG, PIN, BACKLOG_ENTRY = b"backlog:", b"pin:", b"b"


class Posting(NamedTuple):
    """Puts `id` first under each of `keys`, and keeps that many ids. With `keep` 0 it takes `id` out."""

    keys: Collection[bytes]
    """All are of one length."""
    id: bytes
    keep: int


keys_posted = attrgetter("keys")


class Change(msgspec.Struct):
    """Applied whole, and only if all that it expects holds and each mail to drop is still there."""

    expected_revisions: dict[bytes, int] = {}
    expected_postings: dict[bytes, bytes] = {}
    expected_records: dict[bytes, bytes] = {}
    drop_mails: list[bytes] = []
    put_mails: dict[bytes, Member] = {}
    """They are put after the drops."""
    drop_batches: list[bytes] = []
    put_batches: dict[bytes, Batch] = {}
    postings: list[Posting] = []
    entries: dict[bytes, bool] = {}
    """True puts an entry, and False drops it."""
    records: dict[bytes, bytes] = {}
    """An empty one is dropped."""
    must_last: bool = False
    """The change counts as made only once a failover could not lose it."""
    settled: dict[bytes, int] = {}
    """By batch, how many bytes at the start of its backlog the new record takes in."""
    or_backlog: dict[bytes, bytes] = {}
    """By batch, what to add to its backlog if its revision is not the one expected.

    That is then no conflict, as long as the batch has exemplars. All else that names the batch is left out:
    its record, what it settles, the postings of its id and the entries that end with its id.
    """


def as_plain_writes(
    change: Change, stored: Mapping[bytes, Batch], records: Mapping[bytes, bytes]
) -> tuple[Change, dict[bytes, bytes]] | None:
    """Returns the change with its backlogs as records, and the backlogs that remain, or None on conflict."""
    for key, seen in change.expected_records.items():
        if records.get(key, b"") != seen:
            return None
    moved, changed, remaining = set[bytes](), dict[bytes, bytes](), dict[bytes, bytes]()
    for batch_id, revision in change.expected_revisions.items():
        batch, before = stored.get(batch_id), records.get(BACKLOG + batch_id, b"")
        if (batch.revision if batch else 0) == revision:
            after = before[change.settled.get(batch_id, 0) :]
        elif batch and batch.exemplars and batch_id in change.or_backlog:
            after = before + change.or_backlog[batch_id]
            moved.add(batch_id)
        else:
            return None
        if after != before:
            changed[batch_id] = after
        if after:
            remaining[batch_id] = after
    if changed:
        change = replace(
            change,
            put_batches={key: each for key, each in change.put_batches.items() if key not in moved},
            postings=[each for each in change.postings if each.id not in moved],
            entries={key: each for key, each in change.entries.items() if key[-ID_BYTES:] not in moved}
            | {BACKLOG_ENTRY + key: bool(each) for key, each in changed.items()},
            records=change.records | {BACKLOG + key: each for key, each in changed.items()},
        )
    return change, remaining
