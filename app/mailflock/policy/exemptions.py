"""Mail that is not held back, whatever its batch. No I/O."""

from collections.abc import Sequence
from contextlib import suppress
from ipaddress import IPv6Address, ip_address

from mailflock.reading.authentication import is_vouched_for, is_within
from mailflock.reading.envelope import Envelope
from mailflock.settings.policy import PolicySettings
from mailflock.settings.values import Network
from mailflock.window.member import bare

# Anyone can send a bounce or write to the postmaster, so those two do not escape a verdict.
FROM_VERDICTS = ("user", "network", "domain")


def exemption_of(envelope: Envelope, sender: str, raw: bytes, settings: PolicySettings) -> str:
    """Empty if there is none."""
    domain = sender.rpartition("@")[2]
    if envelope.user and bare(envelope.user).lower() in settings.exempt_users:
        return "user"
    if is_in(envelope.client_address, settings.exempt_networks):
        return "network"
    if any(is_within(domain, each) for each in settings.exempt_domains) and is_vouched_for(
        raw, domain, settings.trusted_authserv_ids
    ):
        return "domain"
    if settings.exempt_bounces and envelope.mail_from is not None and not bare(envelope.mail_from):
        return "bounce"
    # All of them, or a spammer would only have to add the postmaster to each mail.
    if settings.exempt_postmaster and envelope.recipients and all(map(_is_postmaster, envelope.recipients)):
        return "postmaster"
    return ""


def is_in(address: str | None, networks: Sequence[Network]) -> bool:
    if address and networks:
        with suppress(ValueError):
            parsed = ip_address(address)
            parsed = (parsed.ipv4_mapped if isinstance(parsed, IPv6Address) else None) or parsed
            return any(parsed in network for network in networks)
    return False


def _is_postmaster(address: str) -> bool:
    return bare(address).lower().partition("@")[0] == "postmaster"
