"""Mailing alerts and the weekly summary. Both go by turns that all workers and streams share.

A worker takes a turn by putting it off, and only then sends. So the number of mails is bounded however many
alerts there are, and a turn comes again even if its worker dies.
"""

import logging
from collections.abc import Callable, Sequence

from mailflock.features.alerts.letters import Letter, about_alerts, about_week
from mailflock.features.alerts.outbox import MOST_TRIES, Way, count_waiting, end_deliveries, take_due
from mailflock.features.alerts.own_mail import note_own_mail
from mailflock.features.alerts.summary import WEEK, counts_between, start_of_week
from mailflock.settings import Settings
from mailflock.store.stream import Stream
from mailflock.store.tables import Table
from mailflock.store.transaction import Transaction

log = logging.getLogger("mailflock")

Send = Callable[[bytes], str | None]
"""Hands a mail to the mail server, and returns what went wrong if anything did."""

_TAKEN_SECONDS = 60
_SUMMARY_AGAIN_SECONDS = 600
# Of one stream for one mail, which keeps the commit short.
_MOST_TAKEN = 500
_ALERTS, _SUMMARY = b"alerts", b"summary"

TURNS = Table("mail-turn", float, is_exported=False)
"""For alerts and for the summary, the earliest time of the next mail."""


def mail_alerts(site: Stream, streams: Sequence[Stream], settings: Settings, send: Send) -> None:
    """Sends all the alerts that are due in one mail, unless the last one was too recent."""
    due = [each for each in streams if count_waiting(each, Way.MAIL, only_due=True)]
    if not due or not _take_turn(site, _ALERTS, _TAKEN_SECONDS):
        return
    taken = {each: take_due(each, Way.MAIL, _MOST_TAKEN, _TAKEN_SECONDS) for each in due}
    alerts = [found for stream in due for each in taken[stream] if (found := each.standing_in(stream))]
    failure = _sent(about_alerts(alerts, settings), site, settings, send) if alerts else None
    for stream, deliveries in taken.items():
        end_deliveries(stream, deliveries, have_failed=bool(failure))
    _put_turn(site, _ALERTS, site.now + (settings.alert_mail_pause if alerts and not failure else 0))
    if failure:
        tries = max(each.tries for deliveries in taken.values() for each in deliveries)
        log.warning("the mail server did not take the alerts, try %d of %d: %s", tries, MOST_TRIES, failure)


def mail_summary(site: Stream, streams: Sequence[Stream], settings: Settings, send: Send) -> None:
    """Sends the summary of the last whole week, if that has ended since the summary was first asked for."""
    until = start_of_week(site.now)
    if TURNS.get(site, _SUMMARY) is None:
        _put_turn(site, _SUMMARY, until + WEEK)
    elif _take_turn(site, _SUMMARY, _SUMMARY_AGAIN_SECONDS):
        counts = {each.name: counts_between(each, until - WEEK, until) for each in streams}
        if failure := _sent(about_week(counts, until - WEEK, until), site, settings, send):
            log.warning("the mail server did not take the weekly summary: %s", failure)
        else:
            _put_turn(site, _SUMMARY, until + WEEK)


def _sent(letter: Letter, site: Stream, settings: Settings, send: Send) -> str | None:
    note_own_mail(site, raw := letter.as_mail(settings, site.now))
    return send(raw)


def _take_turn(site: Stream, name: bytes, for_seconds: float) -> bool:
    def plan(tx: Transaction) -> bool:
        if is_due := (TURNS.get(tx, name) or 0) <= tx.now:
            TURNS.put(tx, name, tx.now + for_seconds)
        return is_due

    return site.transact(plan)


def _put_turn(site: Stream, name: bytes, time: float) -> None:
    site.transact(lambda tx: TURNS.put(tx, name, time))
