"""Every feature's tables, and the sweep that keeps a stream within its settings."""

from collections.abc import Iterator
from typing import Any

from mailflock.features.accounts.verdicts import ACCOUNT_VERDICTS
from mailflock.features.accounts.volume import ACCOUNTS
from mailflock.features.alerts.alerts import ALERTS
from mailflock.features.alerts.mailing import TURNS
from mailflock.features.alerts.outbox import OUTBOX
from mailflock.features.alerts.own_mail import OWN_MAIL
from mailflock.features.alerts.raising import TALLIES
from mailflock.features.alerts.reported import REPORTERS
from mailflock.features.alerts.troubles import TROUBLES
from mailflock.features.audit.trail import AUDIT, BATCH_AUDIT
from mailflock.features.common_blocks.blocks import COMMON_BLOCKS
from mailflock.features.corrections.corrections import CORRECTIONS
from mailflock.features.corrections.merging import continue_merges
from mailflock.features.evidence.reports import REPORTS
from mailflock.features.hosts.hosts import HOSTS
from mailflock.features.incidents.agents import AGENTS
from mailflock.features.incidents.held_mail import HELD
from mailflock.features.incidents.recall import RECALLS
from mailflock.features.incidents.work import WORK
from mailflock.features.models.published import CATALOGUE, MODEL_FILES
from mailflock.features.search.segments import index_some
from mailflock.features.senders.known import SENDERS
from mailflock.features.verdicts.following import FOLLOWERS
from mailflock.features.verdicts.undoing import STEPS
from mailflock.features.verdicts.verdicts import lift_expired
from mailflock.settings import Settings
from mailflock.store import sort_keys
from mailflock.store.queries import ALIASES
from mailflock.store.stream import Stream
from mailflock.store.sweeping import drop_old_mail, drop_old_records, settle_backlogs
from mailflock.store.tables import LOANS, RECALLS_DUE, Table, count_under, most_records

SESSIONS = Table("session", float, dated=float, kept=lambda _: 0, is_exported=False)
"""By a digest of the console's cookie, when each session ends."""

# An import goes in this order. The catalogue is last, so that no worker follows it to a model yet to come.
TABLES: tuple[Table[Any], ...] = (
    *(ALIASES, CORRECTIONS, HELD, RECALLS, REPORTS, ACCOUNTS, ACCOUNT_VERDICTS, COMMON_BLOCKS, STEPS),
    *(ALERTS, TALLIES, REPORTERS, TROUBLES, OUTBOX, TURNS, OWN_MAIL),
    *(WORK, AGENTS, RECALLS_DUE, FOLLOWERS),
    *(LOANS, SENDERS, AUDIT, BATCH_AUDIT, SESSIONS, HOSTS, MODEL_FILES, CATALOGUE),
)
BOUNDED = tuple(table for table in TABLES if table.most is most_records)
# A verdict takes as much room as this many records, or more.
_RECORDS_A_VERDICT = 10


def sweep(stream: Stream, settings: Settings) -> Iterator[object]:
    """Drops what has had its time, and finishes what was left undone. It yields after each short step."""
    has_more = True
    while has_more:
        now = stream.clock.check()
        settle_backlogs(stream)
        if stream.lend:
            stream.lend()
        verdicts = count_under(stream.window, sort_keys.VERDICTS)
        stream.has_room_for_verdicts = verdicts < settings.most_records // _RECORDS_A_VERDICT
        steps = [
            continue_merges(stream),
            drop_old_mail(stream, now - settings.window_age if settings.window_age else 0),
            lift_expired(stream, now),
            *(drop_old_records(stream, table, settings, now) for table in TABLES),
            index_some(stream, now),
            stream.window.resize(),
        ]
        if has_more := any(steps):
            yield None
