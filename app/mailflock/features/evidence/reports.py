"""Users' reports of spam and of not spam. A batch keeps the latest of each reporter, and counts it once."""

from collections.abc import Callable, Iterable, Mapping
from functools import partial
from typing import Literal, NamedTuple

import msgspec

from mailflock.engine.batch import LoadedBatch, Witness
from mailflock.engine.distinct import hashed
from mailflock.engine.evidence import Evidence, ReportKind
from mailflock.engine.ids import ID_BYTES
from mailflock.features.alerts.reported import count_reporter
from mailflock.features.evidence.disputes import weigh_dispute
from mailflock.features.evidence.finding import Reported
from mailflock.features.incidents.due_recalls import note_reported
from mailflock.features.senders.known import unlearn
from mailflock.reading.digests import concealed
from mailflock.settings import Settings
from mailflock.store.queries import batch_named, find_batch
from mailflock.store.stream import Stream
from mailflock.store.tables import Table, by_time, concealing, most_records
from mailflock.store.transaction import Transaction

Filing = Literal["counted", "repeated", "taste", "weak", "no_match"]


class Report(msgspec.Struct, frozen=True):
    kind: ReportKind
    reporter: str
    time: float
    mail_id: bytes
    """It is empty if the report brought a mail that is like the batch's, and is not known itself."""
    is_taste: bool = False
    """It calls mail spam in which a known sender had nothing new."""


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
        if about.mail and settings.alert_reports and not about.is_familiar:
            count_reporter(tx, loaded, about.mail, witness_key(reporter), kind, settings)
        if about.is_weak:
            return Filed("weak", loaded.batch.id)
        is_taste, mail_id = kind == "spam" and about.is_familiar, about.mail.id if about.mail else b""
        name = reporter if settings.keep_text else concealed(reporter)
        report, last = (
            Report(kind, name, tx.now, mail_id, is_taste),
            max(earlier.values(), key=by_time, default=None),
        )
        is_repeat = last and last.kind == kind and is_taste >= last.is_taste
        # A repeat counts nothing, but it may be about a mail that the verdict has spared since.
        if is_repeat and (
            is_taste or not mail_id or (last and mail_id == last.mail_id) or not loaded.holds_back
        ):
            return Filed("repeated", loaded.batch.id)
        for key in earlier:
            REPORTS.put(tx, key, None)
        REPORTS.put(tx, keys[0], report)
        evidence = loaded.batch.evidence.less(evidence_in(earlier.values())).plus(evidence_in([report]))
        loaded = _without_witness(loaded, reporter).with_counts(evidence=evidence)
        if about.mail and not is_taste:
            loaded = loaded._replace(
                batch=loaded.batch.witnessing(witness_key(reporter), Witness(mail_id, kind))
            )
            if kind == "spam":
                unlearn(tx, about.mail)
        tx.put_batch(loaded)
        if kind == "ham":
            weigh_dispute(tx, loaded, settings)
        elif not is_taste:
            note_reported(tx, loaded, settings.rules)
        return Filed("repeated" if is_repeat else "taste" if is_taste else "counted", loaded.batch.id)

    return stream.transact(plan)


def erase_reports(stream: Stream, is_erased: Callable[[Report], bool]) -> int:
    """Drops reports, takes them out of their batches' evidence, and returns how many there were."""

    def plan(key: bytes, tx: Transaction) -> bool:
        if (report := REPORTS.get(tx, key)) and (loaded := find_batch(tx, key[:ID_BYTES])):
            evidence = loaded.batch.evidence.less(evidence_in([report]))
            tx.put_batch(_without_witness(loaded, report.reporter).with_counts(evidence=evidence))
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
    kinds = ["taste" if each.is_taste else each.kind for each in reports]
    return Evidence(0, 0, *map(kinds.count, ("spam", "ham", "taste")))


def witness_key(reporter: str) -> int:
    """Returns the key of a reporter among a batch's witnesses, whether or not text is kept."""
    return hashed(concealed(reporter))


def _without_witness(loaded: LoadedBatch, reporter: str) -> LoadedBatch:
    gone = witness_key(reporter)
    return loaded.with_counts(
        witnesses={who: each for who, each in loaded.batch.witnesses.items() if who != gone}
    )
