"""Alerts on an account or client address that sends one batch to too many recipients.

The count is kept in the batch and the alert is written with the mail that crosses the limit. So there is
exactly one, however many workers take the mails.
"""

from collections.abc import Sequence

import msgspec

from mailflock.decoder import Placing
from mailflock.mail.message import Envelope
from mailflock.policy.exemptions import is_in
from mailflock.settings.policy import PolicySettings
from mailflock.window.distinct import hashed
from mailflock.window.member import bare
from mailflock.window.records import Page, Records, new_key, time_key
from mailflock.window.stream import Stream

# Senders counted at once in one batch. Those with the fewest recipients make room.
_MAX_TALLIES = 256
# The time over which recipients are counted slides in this many steps.
_SPANS = 6


class Alert(msgspec.Struct, frozen=True):
    time: float
    batch_id: bytes
    user: str
    client_address: str
    recipients: int
    since: float
    subject: str
    sender: str


ALERTS = Records("alert", Alert)
OUTBOX = Records("outbox", int)
"""Alerts that the webhook has yet to take: by when they are due and their key, the tries so far."""


def is_watched(envelope: Envelope, stream: str, settings: PolicySettings) -> bool:
    if not settings.alert_recipients or is_in(envelope.client_address, settings.alert_exempt_networks):
        return False
    if envelope.user:
        return bare(envelope.user).lower() not in settings.alert_exempt_users
    is_outbound = stream == settings.outbound_stream or is_in(
        envelope.client_address, settings.alert_networks
    )
    return is_outbound and bool(envelope.client_address)


def count(placing: Placing, settings: PolicySettings, now: float) -> bytes | None:
    """Adds the mail to its sender's tally. If that raises an alert, returns its key."""
    member, limit = placing.member, settings.alert_recipients
    sender = hashed(member.user or member.client_address) or 0
    start = member.time - settings.alert_within
    tallies = {each: tally for each, tally in placing.batch.tallies.items() if tally[-1][0] > start}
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
    placing.amend_batch(tallies=tallies)
    if not before < limit <= recipients:
        return None
    key, subject = new_key(now), member.fingerprint.subject
    alert = Alert(
        now, member.batch_id, member.user, member.client_address, recipients, since, subject, member.sender
    )
    ALERTS.put(placing.change, key, alert, now + settings.record_age)
    if settings.webhook_url:
        OUTBOX.put(placing.change, time_key(now) + key, 0)
    return key


def _total(spans: Sequence[tuple[float, int]]) -> int:
    return sum(recipients for _, recipients in spans)


def latest_alerts(
    streams: Sequence[Stream], limit: int, cursor: bytes | None
) -> Page[tuple[bytes, Alert, str]]:
    """Each with its key and the name of its stream."""
    pages = {each.name: ALERTS.page(each.window, b"", limit + 1, cursor, descending=True) for each in streams}
    found = [(key, alert, name) for name, page in pages.items() for key, alert in page.items]
    found.sort(key=lambda each: each[0], reverse=True)
    return Page(found[:limit], found[limit - 1][0] if len(found) > limit else None)
