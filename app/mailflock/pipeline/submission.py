"""A mail as a front end hands it in."""

from dataclasses import dataclass, field
from datetime import datetime

from mailflock.reading.envelope import Envelope
from mailflock.window.member import Action


@dataclass(frozen=True, slots=True)
class Submission:
    raw: bytes
    envelope: Envelope = field(default_factory=Envelope)
    received_at: datetime | None = None
    idempotency_key: str | None = None
    key_is_digest: bool = False
    """The key was made from the mail itself, so a retry with other trace headers is still the same mail."""
    earlier_stream: str | None = None
    """Another stream that may have taken this mail before, in which case it stays there."""
    filter_action: Action | None = None
    """What the site's filter does with the mail, whatever the answer."""
