"""The lists of a period, for the API and for the console's pages and exports."""

from collections.abc import Sequence
from functools import partial
from operator import attrgetter

from mailflock.engine.batch import LoadedBatch
from mailflock.features.alerts.alerts import Standing, standing_alerts
from mailflock.features.audit.trail import Entry, trail
from mailflock.features.evidence.listing import Listed, list_reports
from mailflock.features.search.period import Period
from mailflock.features.verdicts.verdicts import with_verdicts
from mailflock.store.sort_keys import new_key, time_key
from mailflock.store.stream import Stream
from mailflock.store.tables import Page, by_time


def alerts_during(
    streams: Sequence[Stream], period: Period, limit: int, cursor: bytes | None
) -> Page[Standing]:
    return period.page(partial(standing_alerts, streams, limit), cursor, new_key, attrgetter("alert.time"))


def trail_during(
    stream: Stream, ids: Sequence[bytes] | None, period: Period, limit: int, cursor: bytes | None
) -> Page[Entry]:
    return period.page(partial(trail, stream, ids, limit), cursor, time_key, by_time)


def verdicts_during(stream: Stream, period: Period, limit: int, cursor: bytes | None) -> Page[LoadedBatch]:
    return period.page(partial(with_verdicts, stream, limit), cursor, time_key, attrgetter("verdict.time"))


def reports_during(
    stream: Stream, batch_id: bytes | None, period: Period, limit: int, cursor: bytes | None
) -> Page[Listed]:
    read, time_of = partial(list_reports, stream, batch_id, limit), attrgetter("report.time")
    return period.sift(read, cursor, time_of) if batch_id else period.page(read, cursor, time_key, time_of)
