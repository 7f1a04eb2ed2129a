"""Counting a report in its batch, taking it out again, and moving it with its mail."""

from collections.abc import Mapping

from msgspec.structs import replace

from mailflock.store.change import Change
from mailflock.window.batch import Batch, LoadedBatch
from mailflock.window.changes import replace_batch
from mailflock.window.records.reports import REPORTS, Report, evidence_in, in_batch, replace_report
from mailflock.window.stored import Window


def reporting(loaded: LoadedBatch | None, key: bytes, before: Report | None, after: Report | None) -> Change:
    replace_report(change := Change(), key, before, after)
    if loaded:
        evidence = loaded.batch.evidence.less(evidence_in([before])).plus(evidence_in([after]))
        replace_batch(change, loaded, replace(loaded.batch, evidence=evidence))
    return change


def reports_moved(
    window: Window, change: Change, reports: Mapping[bytes, Report], source: Batch, target: Batch
) -> tuple[Batch, Batch]:
    """Both batches afterwards. Of two reports by one reporter, the later stays."""
    there = REPORTS.get_all(window, [in_batch(key, target.id) for key in reports])
    evidence = target.evidence
    for key, report in reports.items():
        replace_report(change, key, report, None)
        other = there.get(new_key := in_batch(key, target.id))
        if not other or other.time < report.time:
            replace_report(change, new_key, other, report)
            evidence = evidence.less(evidence_in([other])).plus(evidence_in([report]))
    left = source.evidence.less(evidence_in(reports.values()))
    return replace(source, evidence=left), replace(target, evidence=evidence)
