"""Lists users' reports, each with the batch and the mail that it is about."""

from typing import NamedTuple

from mailflock.engine.batch import LoadedBatch
from mailflock.engine.ids import ID_BYTES
from mailflock.engine.member import Member
from mailflock.features.evidence.reports import REPORTS, Report
from mailflock.store import sort_keys
from mailflock.store.queries import find_batch
from mailflock.store.stream import Stream
from mailflock.store.tables import Page, entries_under


class Listed(NamedTuple):
    report: Report
    loaded: LoadedBatch | None
    mail: Member | None


def list_reports(stream: Stream, batch_id: bytes | None, limit: int, cursor: bytes | None) -> Page[Listed]:
    """Returns a page of one batch's reports, or of all in the stream with the latest first."""
    if batch_id:
        page = REPORTS.page(stream, batch_id, limit, cursor)
    else:
        by_age = sort_keys.AGES + REPORTS.prefix
        entries = entries_under(stream.window, by_age, limit, cursor, descending=True)
        keys = [entry[len(by_age + sort_keys.time_key(0)) :] for entry in entries.items]
        page = Page(list(REPORTS.get_all(stream, keys).items()), entries.cursor)
    batches = {each: find_batch(stream, each) for each in {key[:ID_BYTES] for key, _ in page.items}}
    mails = {each.id: each for each in stream.mails([each.mail_id for _, each in page.items if each.mail_id])}
    found = [Listed(each, batches[key[:ID_BYTES]], mails.get(each.mail_id)) for key, each in page.items]
    return Page(found, page.cursor)
