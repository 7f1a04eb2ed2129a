"""Reading a window as an operator does: mails by their ids, and pages of batches and members."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain

from mailflock.errors import StoreError
from mailflock.store.postings import ids_in
from mailflock.window import index, sort_keys
from mailflock.window.batch import LoadedBatch
from mailflock.window.member import Member, concealed
from mailflock.window.records.pinned_batches import with_pins
from mailflock.window.records.records import Page, entries_under
from mailflock.window.stored import Window, load_batches
from mailflock.window.stream import Stream

# A filter that few batches pass gets a short page and a cursor, not an unbounded search.
# This counts the batches that fail it and their exemplars, as reading those is what takes the time.
MAX_RECORDS_SEARCHED = 5000
_SEARCH_STEP = 50
_MAILS_STEP = 500


@dataclass(frozen=True, slots=True)
class BatchFilter:
    min_size: int = sort_keys.MIN_LISTED_SIZE
    since: float = 0.0
    subject: str = ""
    sender: str = ""

    def passes(self, loaded: LoadedBatch) -> bool:
        subject, sender = self.subject.casefold(), self.sender.lower()
        return (
            loaded.batch.size >= self.min_size
            and loaded.batch.last_time >= self.since
            and any(subject in each.fingerprint.subject.casefold() for each in loaded.exemplars)
            and any(sender in each.sender or sender in each.mail_from for each in loaded.exemplars)
        )


def list_batches(
    stream: Stream, sort: sort_keys.Sort, wanted: BatchFilter, limit: int, cursor: bytes | None
) -> Page[LoadedBatch]:
    """Largest, fastest or latest first."""
    if not cursor:
        with suppress(StoreError):  # A store that takes no writes can still be looked at.
            stream.settle()
    window, prefix = stream.window, sort_keys.RANKINGS[sort]
    lowest = sort_keys.sizes_from(wanted.min_size) if sort == "size" else prefix
    below = prefix + cursor if cursor else sort_keys.end_of(prefix)
    found: list[LoadedBatch] = []
    searched = 0
    while searched < MAX_RECORDS_SEARCHED:
        entries = window.page(lowest, below, _SEARCH_STEP, descending=True)
        loaded = {each.batch.id: each for each in load_batches(window, sort_keys.ids_of(entries))}
        for entry, batch_id in zip(entries, sort_keys.ids_of(entries), strict=True):
            if batch_id in loaded and wanted.passes(loaded[batch_id]):
                if len(found) == limit:
                    return Page(with_pins(window, found), below.removeprefix(prefix))
                found.append(loaded[batch_id])
            else:
                searched += 1 + (len(loaded[batch_id].exemplars) if batch_id in loaded else 0)
            below = entry
        if len(entries) < _SEARCH_STEP:
            return Page(with_pins(window, found), None)
    return Page(with_pins(window, found), below.removeprefix(prefix))


def list_members(
    window: Window, loaded: LoadedBatch, limit: int, cursor: bytes | None, *, descending: bool = False
) -> Page[Member]:
    """In order of arrival."""
    if loaded.batch.size < sort_keys.MIN_LISTED_SIZE:
        return Page([] if cursor else loaded.exemplars, None)
    prefix = sort_keys.members_of(loaded.batch.id)
    page = entries_under(window, prefix, limit, cursor, descending=descending)
    return Page(window.mails(sort_keys.ids_of(page.items)), page.cursor)


def find_mails(window: Window, message_id: str, queue_id: str) -> list[Member]:
    """Those with each id that is not empty, in order of arrival."""
    # `keep_text` may have been on for some mails and off for others.
    message_ids = (message_id, concealed(message_id))
    keys = [index.mail_key("queue_id", queue_id)] if queue_id else []
    postings = window.look_up(keys or [index.mail_key("message_id", each) for each in message_ids])
    found = [
        member
        for member in window.mails(ids_in(b"".join(postings.values())))
        if (not message_id or member.message_id in message_ids)
        and queue_id in ("", member.queue_id, member.former_queue_id)
    ]
    return sorted(found, key=sort_keys.arrival_entry)


def member_pages(window: Window, loaded: LoadedBatch) -> Iterator[list[Member]]:
    """In order of arrival."""
    page = list_members(window, loaded, _MAILS_STEP, None)
    yield page.items
    while page.cursor:
        page = list_members(window, loaded, _MAILS_STEP, page.cursor)
        yield page.items


def all_members(window: Window, loaded: LoadedBatch) -> Iterator[Member]:
    return chain.from_iterable(member_pages(window, loaded))
