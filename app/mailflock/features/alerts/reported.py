"""The alert on one mail that many users report. A list made their copies, so no rule sees a batch grow."""

from collections.abc import Collection, Iterable

import msgspec
from msgspec.structs import replace

from mailflock.engine.batch import LoadedBatch
from mailflock.engine.evidence import ReportKind
from mailflock.engine.member import Member
from mailflock.features.alerts.alerts import Alert
from mailflock.features.alerts.outbox import add_alert
from mailflock.settings import Settings
from mailflock.store.stream import Stream
from mailflock.store.tables import Table, by_time, most_records
from mailflock.store.transaction import Transaction


class Reporters(msgspec.Struct, array_like=True, frozen=True):
    time: float
    keys: frozenset[int]
    has_alerted: bool


REPORTERS = Table("reporters", Reporters, dated=by_time, most=most_records, is_exported=False)
"""By mail, hashes of the users whose latest report calls it spam."""


def count_reporter(
    tx: Transaction, loaded: LoadedBatch, mail: Member, reporter: int, kind: ReportKind, settings: Settings
) -> None:
    """Counts a report for the very mail that it is about, and raises the alert once."""
    before = REPORTERS.get(tx, mail.id) or Reporters(tx.now, frozenset(), False)
    keys = before.keys | {reporter} if kind == "spam" else before.keys - {reporter}
    if before.has_alerted or keys == before.keys:
        return
    is_due = len(keys) >= settings.alert_reports
    REPORTERS.put(tx, mail.id, Reporters(tx.now, keys, is_due))
    if is_due and not loaded.verdict:
        about = (len(mail.recipients), mail.time, mail.fingerprint.subject, mail.sender)
        detail = f"{len(keys)} users have reported it as spam"
        alert = Alert(tx.now, loaded.batch.id, "", "", *about, "reported", detail=detail, mail_id=mail.id)
        add_alert(tx, alert, settings)


def forget_reporters(stream: Stream, mail_ids: Collection[bytes], reporters: Iterable[int] = ()) -> None:
    """Forgets all who have reported these mails, and these reporters of any other mail."""
    gone = frozenset(reporters)

    def edit(mail_id: bytes, each: Reporters) -> Reporters | None:
        return None if mail_id in mail_ids else replace(each, keys=each.keys - gone)

    sum(REPORTERS.edit_all(stream, edit))
