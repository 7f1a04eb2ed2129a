"""A write to one stream of a store."""

from dataclasses import dataclass, field
from typing import NamedTuple

from mailflock.store.items import StoredBatch, StoredMail

NO_REVISION = -1
"""One that no batch has. To expect it is to ask for the backlog at once."""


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
    put_mails: list[StoredMail] = field(default_factory=list)
    drop_mails: list[bytes] = field(default_factory=list)
    put_batches: list[StoredBatch] = field(default_factory=list)
    drop_batches: list[bytes] = field(default_factory=list)
    postings: list[Posting] = field(default_factory=list)
    put_entries: list[bytes] = field(default_factory=list)
    drop_entries: list[bytes] = field(default_factory=list)
    put_records: dict[bytes, bytes] = field(default_factory=dict)
    """An empty one is dropped."""
    must_last: bool = False
    """Then it counts as made only once a failover could not lose it."""
    settled: dict[bytes, int] = field(default_factory=dict)
    """By batch: how many bytes at the start of its backlog the new record takes in."""
    or_backlog: dict[bytes, bytes] = field(default_factory=dict)
    """By batch: what to add to its backlog if its revision is not the one expected.

    That is then no conflict, as long as the batch has exemplars. All else that names the batch is left out:
    its record, what it settles, the postings of its id and the entries that end with its id.
    """
