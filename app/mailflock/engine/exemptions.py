"""What the settings say of a mail's envelope: that it is exempt from being held back, or went to a trap."""

from collections.abc import Collection, Iterable
from itertools import repeat

from mailflock.engine.member import bare, mailbox_of
from mailflock.reading.authentication import is_within
from mailflock.reading.envelope import Envelope
from mailflock.reading.links import registered_domain
from mailflock.reading.reading import Reading
from mailflock.reading.text.content import REPLY_PREFIX
from mailflock.settings.policy import PolicySettings
from mailflock.settings.values import is_in

# Anyone can write to the postmaster, so that alone does not escape a verdict.
FROM_VERDICTS = ("user", "network", "domain", "bounce", "forward", "alert")


def exemption_of(
    envelope: Envelope, reading: Reading, is_authenticated: bool, settings: PolicySettings
) -> str:
    """Returns the name of the exemption that a mail has, if any. A bounce's or an alert's needs the store."""
    if envelope.user and bare(envelope.user).lower() in settings.exempt_users:
        return "user"
    if settings.exempt_networks and is_in(envelope.client_address, settings.exempt_networks):
        return "network"
    domain = reading.head.sender.rpartition("@")[2]
    if is_authenticated and any(map(is_within, repeat(domain), settings.exempt_domains)):
        return "domain"
    if envelope.recipients and _is_users_forward(envelope, reading, is_authenticated, settings):
        return "forward"
    # All of them, or a spammer would only have to add the postmaster to each mail.
    if settings.exempt_postmaster and envelope.recipients and all(map(_is_postmaster, envelope.recipients)):
        return "postmaster"
    return ""


def has_trap(recipients: Iterable[str], traps: Collection[str]) -> bool:
    """Says whether one of the envelope's recipients is a trap. A sender can write anything in To."""
    names = (name for each in recipients for name in (each, mailbox_of(each), "@" + each.rpartition("@")[2]))
    return any(name in traps for name in names)


def _is_users_forward(
    envelope: Envelope, reading: Reading, is_authenticated: bool, settings: PolicySettings
) -> bool:
    """Says whether a user passes a mail on to the abuse desk, or to one of the site's own addresses."""
    addresses, own = list(map(mailbox_of, envelope.recipients)), reading.marks.domain
    is_internal = all(registered_domain(each.partition("@")[2]) == own for each in addresses)
    is_inside = is_internal and (is_authenticated or is_in(envelope.client_address, settings.alert_networks))
    if not envelope.user and not is_inside:
        return False
    desks = set(settings.abuse_desks)
    colleagues = [each for each in addresses if desks.isdisjoint((each, each.partition("@")[0]))]
    if not colleagues:
        return bool(REPLY_PREFIX.match(reading.head.subject)) or any(reading.forwarded())
    return is_internal and len(colleagues) == 1 and any(reading.forwarded())


def _is_postmaster(address: str) -> bool:
    return bare(address).lower().partition("@")[0] == "postmaster"
