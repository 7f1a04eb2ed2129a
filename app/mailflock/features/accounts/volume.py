"""How many recipients a sender has had lately, and how many an account usually has."""

from typing import NamedTuple

import msgspec
from msgspec.structs import replace

from mailflock.engine.batch import Spans
from mailflock.engine.member import Member, bare
from mailflock.reading.envelope import Envelope
from mailflock.settings import Settings
from mailflock.settings.values import is_in
from mailflock.store.tables import Table, concealing, most_records

# So that a monthly mailing is usual.
_REMEMBERED_DAYS = 35
# So that the origin of a yearly one is.
KEPT_DAYS = 400
DAY = 86400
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
    origins: dict[int, tuple[int, int]] = {}
    """By the hash of each network and From domain that it has used, the first and the last day of that."""
    tallies: dict[str, Spans] = {}
    """For each account rule, the recipients that it has counted lately."""

    def usual(self, now: float) -> int:
        """Returns its highest peak before today."""
        return max((peak for day, peak in self.peaks if 0 < now // DAY - day <= _REMEMBERED_DAYS), default=0)


ACCOUNTS = Table(
    "account",
    Account,
    dated=lambda each: (each.last_day + 1) * DAY,
    kept=lambda _: KEPT_DAYS * DAY,
    most=most_records,
    without_text=concealing("user"),
)


def is_watched(envelope: Envelope, stream: str, settings: Settings) -> bool:
    """Says whether a mail is outbound, and not from one of the site's own bulk senders."""
    if is_in(envelope.client_address, settings.alert_exempt_networks):
        return False
    if envelope.user:
        return bare(envelope.user).lower() not in settings.alert_exempt_users
    is_outbound = stream == settings.outbound_stream or is_in(
        envelope.client_address, settings.alert_networks
    )
    return is_outbound and bool(envelope.client_address)


def tallied(earlier: Spans, now: float, added: int, limit: int, within: float) -> tuple[Spans, Burst | None]:
    """Returns a sender's tally with more recipients, and the burst if they take it across the limit."""
    spans = [span for span in earlier if span[0] > now - within]
    before = sum(recipients for _, recipients in spans)
    if not added or (before >= limit and now < spans[-1][0] + within / _RENEWALS):
        return tuple(spans), None
    since, recipients = spans[0][0] if spans else now, before + added
    if recipients >= limit:
        # Past the limit, the tally lives on for as long as the sender does not pause.
        spans = [(now, recipients)]
    elif spans and now < spans[-1][0] + within / _SPANS:
        spans[-1] = (spans[-1][0], spans[-1][1] + added)
    else:
        spans.append((now, added))
    return tuple(spans), Burst(recipients, since) if before < limit <= recipients else None


def with_volume(before: Account, member: Member, settings: Settings) -> tuple[Account, Burst | None]:
    """Returns the account with a mail counted, and the burst if that is now far above its usual volume."""
    now, usual = member.time, before.usual(member.time)
    least = settings.account_alert_recipients or Settings.model_fields["account_alert_recipients"].default
    limit = max(least, round(settings.account_alert_factor * usual))
    spans, burst = tallied(before.spans, now, max(1, len(member.recipients)), limit, settings.alert_within)
    day, peaks = int(now // DAY), dict(before.peaks)
    # What is past the limit never becomes usual, or one flood would hide the next. Nor does a stopped one.
    peaks[day] = max(peaks.get(day, 0), min(limit, sum(recipients for _, recipients in spans)))
    if member.reason == "account":
        del peaks[day]
    recent = tuple(each for each in peaks.items() if each[0] >= day - _REMEMBERED_DAYS)
    return replace(before, spans=spans, peaks=recent), burst if settings.account_alert_recipients else None
