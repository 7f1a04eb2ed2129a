"""Alerts on an account or client address that sends one batch to too many recipients."""

from collections.abc import Sequence
from typing import NamedTuple

from mailflock.mail.envelope import Envelope
from mailflock.policy.exemptions import is_in
from mailflock.settings.policy import PolicySettings
from mailflock.window.batch import Tallies
from mailflock.window.distinct import hashed
from mailflock.window.member import Member, bare

# Senders counted at once in one batch. Those with the fewest recipients make room.
_MAX_TALLIES = 256
# The time over which recipients are counted slides in this many steps.
_SPANS = 6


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


def tallied(earlier: Tallies, member: Member, settings: PolicySettings) -> tuple[Tallies, Burst | None]:
    """A batch's tallies with this mail in its sender's."""
    limit = settings.alert_recipients
    sender = hashed(member.user or member.client_address) or 0
    start = member.time - settings.alert_within
    tallies = {each: tally for each, tally in earlier.items() if tally[-1][0] > start}
    spans = [span for span in tallies.pop(sender, ()) if span[0] > start]
    before, added = _total(spans), max(1, len(member.recipients))
    since, recipients = spans[0][0] if spans else member.time, before + added
    if recipients >= limit:
        # Past the limit, the tally lives on for as long as the sender does not pause.
        spans = [(member.time, recipients)]
    elif spans and member.time < spans[-1][0] + settings.alert_within / _SPANS:
        spans[-1] = (spans[-1][0], spans[-1][1] + added)
    else:
        spans.append((member.time, added))
    if len(tallies) >= _MAX_TALLIES:
        del tallies[min(tallies, key=lambda each: _total(tallies[each]))]
    tallies[sender] = tuple(spans)
    return tallies, Burst(recipients, since) if before < limit <= recipients else None


def _total(spans: Sequence[tuple[float, int]]) -> int:
    return sum(recipients for _, recipients in spans)
