"""How many recipients a sender has had lately, and how many an account usually has."""

from typing import NamedTuple

import msgspec
from msgspec.structs import replace

from mailflock.engine.batch import Spans
from mailflock.engine.member import Member
from mailflock.features.accounts.verdicts import account_key
from mailflock.settings import Settings
from mailflock.store.tables import Table, concealing, most_records
from mailflock.store.transaction import Transaction

# So that a monthly mailing is usual.
_REMEMBERED_DAYS = 35
_DAY = 86400
# The time over which recipients are counted slides in this many steps.
_SPANS = 6
# Past the limit, a tally is renewed only so often in that time. Else workers would conflict over each mail.
_RENEWALS = 60


class Burst(NamedTuple):
    """What a sender has sent, when that crosses the limit."""

    recipients: int
    since: float


class Account(msgspec.Struct, array_like=True, frozen=True):
    user: str
    spans: Spans = ()
    peaks: tuple[tuple[int, int], ...] = ()
    """For each day since 1970 on which it sent, its most recipients within `alert_within`."""
    alerted: float = 0.0
    last_day: int = 0
    """The day on which this was stored."""

    def usual(self, now: float) -> int:
        """Returns its highest peak before today."""
        return max((peak for day, peak in self.peaks if 0 < now // _DAY - day <= _REMEMBERED_DAYS), default=0)


ACCOUNTS = Table(
    "account",
    Account,
    dated=lambda each: (each.last_day + 1) * _DAY,
    kept=lambda _: _REMEMBERED_DAYS * _DAY,
    most=most_records,
    without_text=concealing("user"),
)


def tallied(earlier: Spans, member: Member, limit: int, within: float) -> tuple[Spans, Burst | None]:
    """Returns a sender's tally with this mail, and the burst if the mail takes it across the limit."""
    spans = [span for span in earlier if span[0] > member.time - within]
    before, added = sum(recipients for _, recipients in spans), max(1, len(member.recipients))
    if before >= limit and member.time < spans[-1][0] + within / _RENEWALS:
        return earlier, None
    since, recipients = spans[0][0] if spans else member.time, before + added
    if recipients >= limit:
        # Past the limit, the tally lives on for as long as the sender does not pause.
        spans = [(member.time, recipients)]
    elif spans and member.time < spans[-1][0] + within / _SPANS:
        spans[-1] = (spans[-1][0], spans[-1][1] + added)
    else:
        spans.append((member.time, added))
    return tuple(spans), Burst(recipients, since) if before < limit <= recipients else None


def count_for_account(
    tx: Transaction, member: Member, settings: Settings, *, has_burst: bool
) -> tuple[Burst, int] | None:
    """Counts a mail for its account. If that is now far above its usual volume, returns both.

    An account that was just reported for a single batch is not reported again.
    """
    before = ACCOUNTS.get(tx, key := account_key(member.user)) or Account(member.user)
    now, within, usual = member.time, settings.alert_within, before.usual(member.time)
    limit = max(settings.account_alert_recipients, round(settings.account_alert_factor * usual))
    spans, crossing = tallied(before.spans, member, limit, within)
    day, peaks = int(now // _DAY), dict(before.peaks)
    # What is past the limit never becomes usual, or one flood would hide the next.
    peaks[day] = max(peaks.get(day, 0), min(limit, sum(recipients for _, recipients in spans)))
    recent = tuple(each for each in peaks.items() if each[0] >= day - _REMEMBERED_DAYS)
    after = replace(
        before, spans=spans, peaks=recent, alerted=now if has_burst or crossing else before.alerted
    )
    if after != before:
        ACCOUNTS.put(tx, key, replace(after, last_day=int(tx.now // _DAY)))
    is_told = has_burst or now < before.alerted + within
    return (crossing, usual) if crossing and not is_told else None
