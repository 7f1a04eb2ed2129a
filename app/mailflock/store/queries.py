"""Reading a window as an operator does: batches and mails by their ids, and pages of both."""

import math
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain

import msgspec

from mailflock.engine.batch import LoadedBatch
from mailflock.engine.ids import ids_in, public_id
from mailflock.engine.member import Member
from mailflock.errors import NotFoundError, StoreError
from mailflock.reading.digests import concealed
from mailflock.reading.masking import masked
from mailflock.store import index, sort_keys
from mailflock.store.stream import Stream
from mailflock.store.sweeping import settle_backlogs
from mailflock.store.tables import Page, Source, Table, by_time, entries_under

# A filter that few batches pass gets a short page and a cursor, not an unbounded search.
# This counts the batches that fail it and their exemplars, as reading those is what takes the time.
MAX_RECORDS_SEARCHED = 5000
_SEARCH_STEP = 50
_MAILS_STEP = 500


class Alias(msgspec.Struct, frozen=True):
    batch_id: bytes
    time: float | None = None
    """From when it is kept only for as long as records may name it."""


ALIASES = Table("alias", Alias, dated=by_time)
"""By the id that a batch had before a merge, or that a mail server was told, the batch that it leads to."""


def find_batch(source: Source, batch_id: bytes | None) -> LoadedBatch | None:
    """Returns the batch that an id leads to. A merged batch's id leads on from the moment of the merge."""
    while batch_id:
        for loaded in source.batches([batch_id]):
            if not loaded.batch.merging:
                return loaded
        alias = ALIASES.get(source, batch_id)
        batch_id = alias.batch_id if alias else None
    return None


def batch_named(source: Source, batch_id: bytes) -> LoadedBatch:
    if loaded := find_batch(source, batch_id):
        return loaded
    raise missing("batch", public_id(source.name, batch_id))


def missing(kind: str, named: str) -> NotFoundError:
    return NotFoundError(f"there is no {kind} {named!r} in the window; it may have aged out or been erased")


def ids_of_batch(source: Source, batch_id: bytes) -> list[bytes]:
    """Returns all the ids that a batch has had, its own first. Records stay under these after it has gone."""
    loaded = find_batch(source, batch_id)
    return list(dict.fromkeys([*(loaded.ids if loaded else ()), batch_id]))


@dataclass(frozen=True, slots=True)
class BatchFilter:
    min_size: int = sort_keys.MIN_LISTED_SIZE
    subject: str = ""
    sender: str = ""
    since: float = 0.0
    until: float = math.inf
    """A batch passes if the time from its first mail to its last overlaps that between these two."""

    def passes(self, loaded: LoadedBatch) -> bool:
        subject, sender = masked(self.subject).casefold(), self.sender.lower()
        return (
            loaded.batch.size >= self.min_size
            and loaded.batch.last_time >= self.since
            and loaded.batch.first_time < self.until
            and any(subject in each.fingerprint.subject.casefold() for each in loaded.exemplars)
            and any(sender in each.sender or sender in each.mail_from for each in loaded.exemplars)
        )


def list_batches(
    stream: Stream, sort: sort_keys.Sort, wanted: BatchFilter, limit: int, cursor: bytes | None
) -> Page[LoadedBatch]:
    """Returns a page of batches: the largest, the fastest or the latest first."""
    if not cursor:
        with suppress(StoreError):  # A store that takes no writes can still be looked at.
            settle_backlogs(stream)
    prefix = sort_keys.RANKINGS[sort]
    lowest = sort_keys.sizes_from(wanted.min_size) if sort == "size" else prefix
    below = prefix + cursor if cursor else sort_keys.end_of(prefix)
    found: list[LoadedBatch] = []
    searched = 0
    while searched < MAX_RECORDS_SEARCHED:
        entries = stream.window.page(lowest, below, _SEARCH_STEP, descending=True)
        loaded = {each.batch.id: each for each in stream.batches(sort_keys.ids_of(entries))}
        for entry, batch_id in zip(entries, sort_keys.ids_of(entries), strict=True):
            if batch_id in loaded and wanted.passes(loaded[batch_id]):
                if len(found) == limit:
                    return Page(found, below.removeprefix(prefix))
                found.append(loaded[batch_id])
            else:
                searched += 1 + (len(loaded[batch_id].exemplars) if batch_id in loaded else 0)
            below = entry
        if len(entries) < _SEARCH_STEP:
            return Page(found, None)
    return Page(found, below.removeprefix(prefix))


def list_members(
    source: Source, loaded: LoadedBatch, limit: int, cursor: bytes | None = None, *, descending: bool = False
) -> Page[Member]:
    """Returns a page of a batch's mails, in order of arrival."""
    if loaded.batch.size < sort_keys.MIN_LISTED_SIZE and not loaded.batch.merging:
        return Page([] if cursor else loaded.exemplars, None)
    prefix = sort_keys.members_of(loaded.batch.id)
    page = entries_under(source.window, prefix, limit, cursor, descending=descending)
    return Page(source.mails(sort_keys.ids_of(page.items)), page.cursor)


def member_pages(stream: Stream, loaded: LoadedBatch) -> Iterator[list[Member]]:
    page = list_members(stream, loaded, _MAILS_STEP)
    yield page.items
    while page.cursor:
        page = list_members(stream, loaded, _MAILS_STEP, page.cursor)
        yield page.items


def all_members(stream: Stream, loaded: LoadedBatch) -> Iterator[Member]:
    return chain.from_iterable(member_pages(stream, loaded))


def mail_id_pages(stream: Stream, step: int, cursor: bytes | None = None) -> Iterator[Page[bytes]]:
    """Yields the ids of all mails in the window, in order of arrival."""
    while True:
        page = entries_under(stream.window, sort_keys.ARRIVALS, step, cursor)
        yield Page(sort_keys.ids_of(page.items), cursor := page.cursor)
        if not cursor:
            return


def find_mails(stream: Stream, message_id: str, queue_id: str) -> list[Member]:
    """Returns the mails that have each of the two ids that is not empty, in order of arrival."""
    # `keep_text` may have been on for some mails and off for others.
    message_ids = (message_id, concealed(message_id))
    keys = [index.mail_key("queue_id", queue_id)] if queue_id else []
    postings = stream.look_up(keys or [index.mail_key("message_id", each) for each in message_ids])
    found = [
        member
        for member in stream.mails(ids_in(b"".join(postings.values())))
        if (not message_id or member.message_id in message_ids)
        and queue_id in ("", member.queue_id, member.former_queue_id)
    ]
    return sorted(found, key=sort_keys.position_of)
