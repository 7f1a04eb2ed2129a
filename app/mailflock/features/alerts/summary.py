"""What became of a stream's mail in one week, from the records that outlast the window."""

from collections import Counter

from mailflock.features.alerts.alerts import ALERTS
from mailflock.features.audit.trail import AUDIT
from mailflock.features.incidents.held_mail import HELD
from mailflock.store.sort_keys import AGES, time_key
from mailflock.store.stream import Stream

WEEK = 7 * 86400
# 1970 began on a Thursday.
_FIRST_MONDAY = 4 * 86400
_EVENTS = ("released", "deleted", "recalled", "restored")


def start_of_week(now: float) -> float:
    """Returns the latest Monday's midnight, in UTC."""
    return now - (now - _FIRST_MONDAY) % WEEK


def counts_between(stream: Stream, since: float, until: float) -> Counter[str]:
    def count(prefix: bytes) -> int:
        return stream.window.count_between([AGES + prefix + time_key(each) for each in (since, until)])[0]

    counts = Counter({"held": count(HELD.prefix), **dict.fromkeys(_EVENTS, 0)})
    for _, entry in AUDIT.scan(stream):
        if since <= entry.time < until and entry.event in _EVENTS:
            counts[entry.event] += entry.mails
    counts["alerts"] = count(ALERTS.prefix)
    counts["still held now, of any week"] = sum(not each.outcome for _, each in HELD.scan(stream))
    return counts
