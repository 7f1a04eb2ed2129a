"""Reading a window as an operator does: mails by their ids, and pages of batches and members."""

from dataclasses import dataclass

from mailflock.window import index, orders
from mailflock.window.batch import LoadedBatch
from mailflock.window.interface import Window
from mailflock.window.member import Member, concealed
from mailflock.window.pinning import with_pins
from mailflock.window.records import Page, entries_under

# A filter that few batches pass gets a short page and a cursor, not an unbounded search.
MAX_BATCHES_SEARCHED = 2000
_SEARCH_STEP = 100


@dataclass(frozen=True, slots=True)
class BatchFilter:
    min_size: int = orders.MIN_LISTED_SIZE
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
    window: Window, sort: orders.Sort, wanted: BatchFilter, limit: int, cursor: bytes | None
) -> Page[LoadedBatch]:
    """Largest, fastest or latest first."""
    prefix = orders.RANKINGS[sort]
    lowest = orders.sizes_from(wanted.min_size) if sort == "size" else prefix
    below = prefix + cursor if cursor else orders.end_of(prefix)
    found: list[LoadedBatch] = []
    for _ in range(MAX_BATCHES_SEARCHED // _SEARCH_STEP):
        entries = window.page(lowest, below, _SEARCH_STEP, descending=True)
        loaded = {each.batch.id: each for each in window.batches(orders.ids_of(entries))}
        for entry, batch_id in zip(entries, orders.ids_of(entries), strict=True):
            if batch_id in loaded and wanted.passes(loaded[batch_id]):
                if len(found) == limit:
                    return Page(with_pins(window, found), below.removeprefix(prefix))
                found.append(loaded[batch_id])
            below = entry
        if len(entries) < _SEARCH_STEP:
            return Page(with_pins(window, found), None)
    return Page(with_pins(window, found), below.removeprefix(prefix))


def list_members(
    window: Window, loaded: LoadedBatch, limit: int, cursor: bytes | None, *, descending: bool = False
) -> Page[Member]:
    """In order of arrival."""
    if loaded.batch.size < orders.MIN_LISTED_SIZE:
        return Page([] if cursor else loaded.exemplars, None)
    prefix = orders.members_of(loaded.batch.id)
    page = entries_under(window, prefix, limit, cursor, descending=descending)
    return Page(window.mails(orders.ids_of(page.items)), page.cursor)


def find_mails(window: Window, message_id: str, queue_id: str) -> list[Member]:
    """Those with each id that is not empty, in order of arrival."""
    # `keep_text` may have been on for some mails and off for others.
    message_ids = (message_id, concealed(message_id))
    keys = [index.mail_key("queue_id", queue_id)] if queue_id else []
    postings = window.look_up(keys or [index.mail_key("message_id", each) for each in message_ids])
    found = [
        member
        for member in window.mails(index.ids_in(b"".join(postings.values())))
        if (not message_id or member.message_id in message_ids)
        and queue_id in ("", member.queue_id, member.former_queue_id)
    ]
    return sorted(found, key=orders.arrival_entry)
