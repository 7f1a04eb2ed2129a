"""Holds the envelope that a mail came in, and parses its client's address."""

from dataclasses import dataclass
from functools import lru_cache
from ipaddress import IPv4Address, IPv6Address, ip_address


@dataclass(frozen=True, slots=True, kw_only=True)
class Envelope:
    """Holds what the mail server knows of a mail besides its content. It is never evidence for a batch."""

    mail_from: str | None = None
    """This is empty for a bounce, and None if it is not known."""
    recipients: tuple[str, ...] = ()
    client_address: str | None = None
    queue_id: str | None = None
    server: str | None = None
    user: str | None = None
    """This is the account that the client authenticated as."""
    spam: bool | None = None
    """This is what the site's spam filter found, if it has seen the mail."""
    authenticated_domain: str | None = None
    """This passed the site's DMARC or DKIM check. It is empty if none did, and None if that is not known."""


# One mail's client is looked for in several lists.
@lru_cache(maxsize=64)
def plain_ip(text: str) -> IPv4Address | IPv6Address:
    """Parses an address. An IPv4 client of an IPv6 socket is still an IPv4 client."""
    address = ip_address(text)
    return (address.ipv4_mapped or address) if isinstance(address, IPv6Address) else address
