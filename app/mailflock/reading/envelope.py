"""What a mail came in."""

from dataclasses import dataclass


@dataclass(frozen=True, slots=True, kw_only=True)
class Envelope:
    """What the mail server knows of a mail besides its content. Never evidence for a batch."""

    mail_from: str | None = None
    """Empty for a bounce, and None if it is not known."""
    recipients: tuple[str, ...] = ()
    client_address: str | None = None
    queue_id: str | None = None
    server: str | None = None
    user: str | None = None
    """The account that the client authenticated as."""
    spam: bool | None = None
    """What the site's spam filter found, if it has seen the mail."""
