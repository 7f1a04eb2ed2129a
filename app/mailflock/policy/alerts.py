"""Alerts on a sender with too many recipients: for one batch, or an account for all its mail."""

from typing import NamedTuple

from msgspec.structs import replace

from mailflock.policy.exemptions import is_in
from mailflock.reading.envelope import Envelope
from mailflock.settings.policy import PolicySettings
from mailflock.window.batch import Spans
from mailflock.window.member import Member, bare
from mailflock.window.records.alerting.volume import DAY, REMEMBERED_DAYS, Account

# The time over which recipients are counted slides in this many steps.
_SPANS = 6
# Past the limit, a tally is renewed only so often in that time. Else workers would conflict over each mail.
_RENEWALS = 60


class Burst(NamedTuple):
    """What a sender has sent, when that crosses the limit."""

    recipients: int
    since: float


def is_watched(envelope: Envelope, stream: str, settings: PolicySettings) -> bool:
    if is_in(envelope.client_address, settings.alert_exempt_networks):
        return False
    if envelope.user:
        return bare(envelope.user).lower() not in settings.alert_exempt_users
    is_outbound = stream == settings.outbound_stream or is_in(
        envelope.client_address, settings.alert_networks
    )
    return is_outbound and bool(envelope.client_address)


def tallied(earlier: Spans, member: Member, limit: int, within: float) -> tuple[Spans, Burst | None]:
    """A sender's tally, with this mail."""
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


def limit_for(account: Account, now: float, settings: PolicySettings) -> int:
    return max(settings.account_alert_recipients, round(settings.account_alert_factor * account.usual(now)))


def accounted(
    account: Account, member: Member, settings: PolicySettings, *, has_burst: bool
) -> tuple[Account, Burst | None]:
    """An account with this mail. One that was just reported for a single batch is not reported again."""
    now, limit, within = member.time, limit_for(account, member.time, settings), settings.alert_within
    spans, crossing = tallied(account.spans, member, limit, within)
    day, peaks = int(now // DAY), dict(account.peaks)
    # What is past the limit never becomes usual, or one flood would hide the next.
    peaks[day] = max(peaks.get(day, 0), min(limit, sum(recipients for _, recipients in spans)))
    recent = tuple(each for each in peaks.items() if each[0] >= day - REMEMBERED_DAYS)
    is_told = has_burst or now < account.alerted + within
    alerted = now if has_burst or crossing else account.alerted
    return replace(account, spans=spans, peaks=recent, alerted=alerted), None if is_told else crossing
