"""Keeping what mail leaves beside the window from filling the store. A verdict is never dropped for room."""

import logging
from typing import Any

from mailflock.settings import Settings
from mailflock.window import sort_keys
from mailflock.window.records.alerting.accounts import ACCOUNTS
from mailflock.window.records.alerting.alerts import ALERTS
from mailflock.window.records.alerting.tallies import TALLIES
from mailflock.window.records.audit import TRAILS
from mailflock.window.records.held import HELD
from mailflock.window.records.recalls import RECALLS
from mailflock.window.records.records import Records
from mailflock.window.records.reports import REPORTS
from mailflock.window.stream import Stream

log = logging.getLogger("mailflock")

BOUNDED: tuple[Records[Any], ...] = (HELD, RECALLS, REPORTS, ALERTS, ACCOUNTS, TALLIES, *TRAILS)
# A verdict takes as much room as this many records, or more.
_RECORDS_A_VERDICT = 10


def keep_within_bounds(stream: Stream, settings: Settings) -> bool:
    """Of each kind that has too many, drops some that would have expired first. True if there may be more."""
    window, most = stream.window, settings.most_records
    (verdicts,) = window.count_between([sort_keys.VERDICTS, sort_keys.end_of(sort_keys.VERDICTS)])
    stream.has_room_for_verdicts = verdicts < most // _RECORDS_A_VERDICT
    has_more = False
    for kind in BOUNDED:
        if (excess := kind.count(window) - most) > 0:
            if kind.name not in stream.dropped_up_to:
                log.warning(
                    "the stream %s has max_records (%d) of the kind %s, so the oldest go",
                    stream.name,
                    most,
                    kind.name,
                )
            start = stream.dropped_up_to.get(kind.name, b"")
            stream.dropped_up_to[kind.name] = reached = kind.drop_earliest(window, excess, start)
            # A pass that began midway and reached the end has yet to see the beginning.
            has_more = has_more or bool(start or reached)
    return has_more
