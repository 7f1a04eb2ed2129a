"""Alerts on an account or client address that sends one batch to too many recipients."""

from typing import NamedTuple

from mailflock.mail.envelope import Envelope
from mailflock.policy.exemptions import is_in
from mailflock.settings.policy import PolicySettings
from mailflock.window.batch import Spans
from mailflock.window.member import Member, bare

# The time over which recipients are counted slides in this many steps.
_SPANS = 6
# Past the limit, a tally is renewed only so often in that time. Else workers would conflict over each mail.
_RENEWALS = 60


class Burst(NamedTuple):
    """What a sender has sent of one batch, when that crosses the limit."""

    recipients: int
    since: float


def is_watched(envelope: Envelope, stream: str, settings: PolicySettings) -> bool:
    if not settings.alert_recipients or is_in(envelope.client_address, settings.alert_exempt_networks):
        return False
    if envelope.user:
        return bare(envelope.user).lower() not in settings.alert_exempt_users
    is_outbound = stream == settings.outbound_stream or is_in(
        envelope.client_address, settings.alert_networks
    )
    return is_outbound and bool(envelope.client_address)


def tallied(earlier: Spans, member: Member, settings: PolicySettings) -> tuple[Spans, Burst | None]:
    """A sender's tally for a batch, with this mail."""
    limit, within = settings.alert_recipients, settings.alert_within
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
