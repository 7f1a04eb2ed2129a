"""The alerts and the audit trail of a period, for the API and for the console's pages and exports."""

from collections.abc import Sequence
from functools import partial
from operator import attrgetter

from mailflock.features.alerts.alerts import Standing, standing_alerts
from mailflock.features.audit.trail import Entry, trail
from mailflock.features.search.period import Period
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
