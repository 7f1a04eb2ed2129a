"""Sums up what has come into a stream's window, in a few figures and a timeline."""

from dataclasses import dataclass

from mailflock.console.sample import sample_under
from mailflock.console.timeline import Timeline, bounds_for
from mailflock.engine.member import Member
from mailflock.store import sort_keys
from mailflock.store.interface import Window
from mailflock.store.tables import entries_under

_LATEST = 1000
_IMPORT_LAG_SECONDS = 60


@dataclass(frozen=True, slots=True)
class Traffic:
    mails: int
    batches: int
    """Only those of several mails are counted."""
    verdicts: int
    latest: list[Member]
    timeline: Timeline | None
    is_estimate: bool

    @property
    def joined_share(self) -> float:
        return sum(not each.opened_batch for each in self.latest) / max(1, len(self.latest))


def traffic_in(window: Window, now: float) -> Traffic:
    latest = window.mails(
        sort_keys.ids_of(entries_under(window, sort_keys.ARRIVALS, _LATEST, None, descending=True).items)
    )
    oldest = window.mails(sort_keys.ids_of(entries_under(window, sort_keys.ARRIVALS, 1, None).items))
    timeline, is_estimate = None, False
    # The store can count only by arrival, by which an import would look like one burst.
    if any(each.arrival / 1e6 - each.time > _IMPORT_LAG_SECONDS for each in oldest + latest[:1]):
        sample = sample_under(window, sort_keys.ARRIVALS)
        timeline, is_estimate = sample.timeline, sample.is_estimate
    elif oldest:
        bounds = bounds_for(oldest[0].arrival / 1e6, now)
        counts = window.count_between([sort_keys.arrivals_from(each * 10**6) for each in bounds])
        timeline = Timeline(bounds.start, bounds.step, counts)
    batches, verdicts = (
        window.count_between([prefix, sort_keys.end_of(prefix)])[0]
        for prefix in (sort_keys.RANKINGS["size"], sort_keys.VERDICTS)
    )
    return Traffic(window.counts().mails, batches, verdicts, latest, timeline, is_estimate)
