"""Holds the envelope that a mail came in."""

from dataclasses import dataclass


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
