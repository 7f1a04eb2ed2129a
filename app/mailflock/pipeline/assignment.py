"""The answer for one mail."""

from dataclasses import dataclass

from mailflock.errors import MailflockError, StoreError


@dataclass(frozen=True, slots=True, kw_only=True)
class Assignment:
    """Where a mail was put, and what should be done with it."""

    mail_id: str
    batch_id: str
    batch_size: int
    batch_rate: float
    """Mails a minute, as a moving average over about ten minutes."""
    batch_senders: int
    new_batch: bool
    score: float | None
    """Mean similarity to the nearest batch: positive if the mail joined it, None if none was near."""
    action: str
    reason: str
    alert_id: str | None = None
    """If this mail raised an alert."""


class NotRecordedError(StoreError):
    """A mail's action was decided, but the store did not take the mail."""

    def __init__(self, cause: StoreError, assignment: Assignment) -> None:
        super().__init__(*cause.args)
        self.assignment = assignment


Outcome = Assignment | MailflockError
