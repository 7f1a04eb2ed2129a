"""An alert as the API and the webhook show it."""

from datetime import UTC, datetime
from typing import Self

from pydantic import BaseModel, Field

from mailflock.engine.ids import public_id
from mailflock.features.alerts.alerts import AlertKind, Standing


class AlertFacts(BaseModel):
    alert_id: str
    stream: str
    raised_at: datetime
    batch_id: str | None = Field(description="Null if the alert is about an agent or old held mail.")
    user: str | None = Field(description="The account, if the mail was authenticated.")
    client_address: str | None
    recipients: int = Field(description="How many it had sent the batch to by then.")
    since: datetime
    subject: str
    sender: str | None
    kind: AlertKind = Field(
        description="`burst` of one batch, an `account`'s own total, a `rule`'s verdict, a verdict that"
        " evidence has `extended`, one that users have `disputed`, an account that a rule has `stopped`,"
        " one mail that many have `reported`, a missing `agent`, or `held` mail that grows old."
    )
    rule: str | None
    detail: str = Field(description="What became of the verdict and why, or the account's usual volume.")
    open: bool = Field(description="Nobody has dealt with it or dismissed it.")
    account_can_send: bool | None = Field(description="Null if the alert is about no account.")
    standing: str = Field(description="Both, and the batch's verdict, in words.")
    headline: str = Field(description="What has happened, in words.")

    @classmethod
    def of(cls, found: Standing) -> Self:
        key, alert, stream, *_ = found
        return cls(
            alert_id=public_id(stream, key),
            stream=stream,
            raised_at=datetime.fromtimestamp(alert.time, UTC),
            batch_id=public_id(stream, alert.batch_id) if alert.batch_id else None,
            user=alert.user or None,
            client_address=alert.client_address or None,
            recipients=alert.recipients,
            since=datetime.fromtimestamp(alert.since, UTC),
            subject=alert.subject,
            sender=alert.sender or None,
            kind=alert.kind,
            rule=alert.rule or None,
            detail=alert.detail,
            open=found.is_open,
            account_can_send=not found.account_verdict if found.is_about_account else None,
            standing=found.in_words,
            headline=alert.headline,
        )
