"""What the settings say of a mail's envelope: that it is exempt from being held back, or went to a trap."""

from collections.abc import Collection, Iterable
from itertools import repeat

from mailflock.engine.member import bare, mailbox_of
from mailflock.reading.authentication import is_vouched_for, is_within
from mailflock.reading.envelope import Envelope
from mailflock.settings.policy import PolicySettings
from mailflock.settings.values import is_in

# Anyone can send a bounce or write to the postmaster, so those two do not escape a verdict.
FROM_VERDICTS = ("user", "network", "domain")


def exemption_of(envelope: Envelope, sender: str, raw_head: bytes, settings: PolicySettings) -> str:
    """Returns the name of the exemption that a mail has, or nothing."""
    if envelope.user and bare(envelope.user).lower() in settings.exempt_users:
        return "user"
    if settings.exempt_networks and is_in(envelope.client_address, settings.exempt_networks):
        return "network"
    domain = sender.rpartition("@")[2]
    is_listed = any(map(is_within, repeat(domain), settings.exempt_domains))
    if is_listed and is_vouched_for(raw_head, domain, settings.trusted_authserv_ids):
        return "domain"
    if settings.exempt_bounces and envelope.mail_from is not None and not bare(envelope.mail_from):
        return "bounce"
    # All of them, or a spammer would only have to add the postmaster to each mail.
    if settings.exempt_postmaster and envelope.recipients and all(map(_is_postmaster, envelope.recipients)):
        return "postmaster"
    return ""


def has_trap(recipients: Iterable[str], traps: Collection[str]) -> bool:
    """Says whether one of the envelope's recipients is a trap. A sender can write anything in To."""
    names = (name for each in recipients for name in (each, mailbox_of(each), "@" + each.rpartition("@")[2]))
    return any(name in traps for name in names)


def _is_postmaster(address: str) -> bool:
    return bare(address).lower().partition("@")[0] == "postmaster"
