"""Filing a user's report, and erasing it."""

import time
from collections.abc import Callable
from typing import Literal, NamedTuple

from mailflock.operations.evidence.reported import Reported
from mailflock.operations.verdicts import end_if_unfounded
from mailflock.settings import Settings
from mailflock.store.items import ID_BYTES
from mailflock.window.edits.reporting import reporting
from mailflock.window.member import concealed
from mailflock.window.records.aliases import batch_named, find_batch
from mailflock.window.records.reports import REPORTS, Kind, Report, report_key
from mailflock.window.stream import Stream

Outcome = Literal["counted", "repeated", "weak", "no_match"]


class Filed(NamedTuple):
    outcome: Outcome
    batch_id: bytes = b""


def file_report(stream: Stream, about: Reported, kind: Kind, reporter: str, settings: Settings) -> Filed:
    """A reporter who changes their mind takes their earlier report back."""
    now, lasts = time.time(), settings.report_age
    report = Report(
        kind, reporter if settings.keep_text else concealed(reporter), now, about.mail_id, now + lasts
    )
    for _ in stream.attempts():
        loaded = stream.taking_mail(batch_named(stream, about.batch_id))
        earlier = REPORTS.get(stream.window, key := report_key(loaded.batch.id, reporter))
        if about.is_weak or (earlier and earlier.kind == kind):
            return Filed("weak" if about.is_weak else "repeated", loaded.batch.id)
        if stream.commit(reporting(loaded, key, earlier, report)):
            break
    if kind == "ham":
        end_if_unfounded(stream, loaded.batch.id, settings)
    return Filed("counted", loaded.batch.id)


def erase_reports(stream: Stream, is_erased: Callable[[Report], bool]) -> int:
    keys = [key for key, report in REPORTS.scan(stream.window) if is_erased(report)]
    for key in keys:
        for _ in stream.attempts():
            loaded = find_batch(stream, key[:ID_BYTES])
            report = REPORTS.get(stream.window, key)
            if not report or stream.commit(reporting(loaded, key, report, None)):
                break
    return len(keys)
