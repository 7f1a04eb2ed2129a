"""Users' reports of spam and of not spam. A batch keeps the latest of each reporter, and counts it once."""

from collections.abc import Callable, Iterable, Mapping
from functools import partial
from typing import Literal, NamedTuple

import msgspec

from mailflock.engine.evidence import Evidence
from mailflock.engine.ids import ID_BYTES
from mailflock.engine.member import concealed
from mailflock.features.evidence.finding import Reported
from mailflock.features.verdicts.verdicts import end_if_unfounded
from mailflock.settings import Settings
from mailflock.store.queries import batch_named, find_batch
from mailflock.store.stream import Stream
from mailflock.store.tables import Table, by_time, concealing, most_records
from mailflock.store.transaction import Transaction

ReportKind = Literal["spam", "ham"]
Filing = Literal["counted", "repeated", "weak", "no_match"]


class Report(msgspec.Struct, frozen=True):
    kind: ReportKind
    reporter: str
    time: float
    mail_id: bytes
    """It is empty if the report brought a mail that is like the batch's, and is not known itself."""


REPORTS = Table(
    "report",
    Report,
    dated=by_time,
    # While its batch may still count it, a report must be known again.
    kept=lambda settings: max(settings.record_age, settings.window_age or 0),
    most=most_records,
    without_text=concealing("reporter"),
)
"""By batch and reporter."""


class Filed(NamedTuple):
    outcome: Filing
    batch_id: bytes = b""


def file_report(
    stream: Stream, about: Reported, kind: ReportKind, reporter: str, settings: Settings
) -> Filed:
    """Counts a report in its batch's evidence, in place of any earlier one by the same reporter."""

    def plan(tx: Transaction) -> Filed:
        loaded = batch_named(tx, about.batch_id)
        # A merge may not yet have moved the earlier one, and each of its sides may have one.
        keys = [each + concealed(reporter).encode() for each in loaded.ids]
        earlier = REPORTS.get_all(tx, keys)
        if about.is_weak or (earlier and max(earlier.values(), key=by_time).kind == kind):
            return Filed("weak" if about.is_weak else "repeated", loaded.batch.id)
        report = Report(kind, reporter if settings.keep_text else concealed(reporter), tx.now, about.mail_id)
        for key in earlier:
            REPORTS.put(tx, key, None)
        REPORTS.put(tx, keys[0], report)
        evidence = loaded.batch.evidence.less(evidence_in(earlier.values())).plus(evidence_in([report]))
        tx.put_batch(loaded := loaded.with_counts(evidence=evidence))
        if kind == "ham":
            end_if_unfounded(tx, loaded, settings.rules)
        return Filed("counted", loaded.batch.id)

    return stream.transact(plan)


def erase_reports(stream: Stream, is_erased: Callable[[Report], bool]) -> int:
    """Drops reports, takes them out of their batches' evidence, and returns how many there were."""

    def plan(key: bytes, tx: Transaction) -> bool:
        if (report := REPORTS.get(tx, key)) and (loaded := find_batch(tx, key[:ID_BYTES])):
            tx.put_batch(loaded.with_counts(evidence=loaded.batch.evidence.less(evidence_in([report]))))
        REPORTS.put(tx, key, None)
        return bool(report)

    erased = 0
    # It looks again, because a merge or split may have moved one meanwhile.
    while keys := [key for key, report in REPORTS.scan(stream) if is_erased(report)]:
        erased += sum(stream.transact(partial(plan, key)) for key in keys)
    return erased


def move_reports(tx: Transaction, reports: Mapping[bytes, Report], batch_id: bytes) -> Evidence:
    """Files reports under another batch. Returns the count of those dropped for a reporter's later one."""
    there, dropped = REPORTS.get_all(tx, [batch_id + key[ID_BYTES:] for key in reports]), []
    for key, report in reports.items():
        REPORTS.put(tx, key, None)
        both = filter(None, (there.get(new_key := batch_id + key[ID_BYTES:]), report))
        *earlier, latest = sorted(both, key=by_time)
        REPORTS.put(tx, new_key, latest)
        dropped += earlier
    return evidence_in(dropped)


def evidence_in(reports: Iterable[Report]) -> Evidence:
    kinds = [each.kind for each in reports]
    return Evidence(spam_reports=kinds.count("spam"), ham_reports=kinds.count("ham"))
