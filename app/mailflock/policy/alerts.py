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
    sender = bare(envelope.user or envelope.client_address).lower()
    if not sender or not settings.alert_recipients or sender in settings.alert_exempt:
        return False
    return bool(envelope.user) or stream == settings.outbound_stream or is_in(sender, settings.alert_networks)


def count(placing: Placing, settings: PolicySettings, now: float) -> bytes | None:
    """Adds the mail to its sender's tally. If that raises an alert, returns its key."""
    member, limit = placing.member, settings.alert_recipients
    sender = hashed(member.user or member.client_address) or 0
    start = member.time - settings.alert_within
    tallies = {each: tally for each, tally in placing.batch.tallies.items() if tally[1] > start}
    before, since = tallies.pop(sender, (0, member.time))
    recipients = before + max(1, len(member.recipients))
    if len(tallies) >= _MAX_TALLIES:
        del tallies[min(tallies, key=tallies.__getitem__)]
    # Past the limit, the tally lives on for as long as the sender does not pause.
    tallies[sender] = (recipients, since if recipients < limit else member.time)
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


def latest_alerts(
    streams: Sequence[Stream], limit: int, cursor: bytes | None
) -> Page[tuple[bytes, Alert, str]]:
    """Each with its key and the name of its stream."""
    pages = {each.name: ALERTS.page(each.window, b"", limit + 1, cursor, descending=True) for each in streams}
    found = [(key, alert, name) for name, page in pages.items() for key, alert in page.items]
    found.sort(key=lambda each: each[0], reverse=True)
    return Page(found[:limit], found[limit - 1][0] if len(found) > limit else None)
