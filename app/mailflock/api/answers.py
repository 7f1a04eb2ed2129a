"""Mails, batches and lists as the API shows them."""

from collections import Counter
from datetime import UTC, datetime
from typing import Annotated, Generic, Self, TypeVar

from fastapi import Query
from pydantic import BaseModel, Field

from mailflock.window.batch import DISTINCT_SAMPLE, LoadedBatch
from mailflock.window.ids import public_id
from mailflock.window.member import Member

Item = TypeVar("Item")
Limit = Annotated[int, Query(ge=1, le=1000)]
Cursor = Annotated[str | None, Query(pattern="^([0-9a-f]{2}){1,64}$", description="The last `next_cursor`.")]
_DISTINCT = f"Distinct ones so far: exact below {DISTINCT_SAMPLE}, and then an estimate."


class Listing(BaseModel, Generic[Item]):
    items: list[Item]
    next_cursor: str | None = Field(description="Null on the last page.")


class MailFacts(BaseModel):
    mail_id: str
    batch_id: str
    stream: str
    received_at: datetime
    score: float | None
    subject: str
    sender: str | None = Field(description="The address in From.")
    message_id: str | None
    mail_from: str | None
    recipients: list[str]
    client_address: str | None
    queue_id: str | None
    server: str | None

    @classmethod
    def of(cls, member: Member, stream: str) -> Self:
        return cls(
            mail_id=public_id(stream, member.id),
            batch_id=public_id(stream, member.batch_id),
            stream=stream,
            received_at=datetime.fromtimestamp(member.time, UTC),
            score=member.score,
            subject=member.fingerprint.subject,
            sender=member.sender or None,
            message_id=member.message_id or None,
            mail_from=member.mail_from or None,
            recipients=list(member.recipients),
            client_address=member.client_address or None,
            queue_id=member.queue_id or None,
            server=member.server or None,
        )


class BatchFacts(BaseModel):
    batch_id: str
    stream: str
    subject: str = Field(description="The most common among the exemplars.")
    size: int = Field(description="All members so far.")
    in_window: int = Field(description="Members that the window still holds.")
    recipients: int = Field(description="Summed over all members so far.")
    first_seen: datetime
    last_seen: datetime
    rate: float = Field(description="Mails a minute, as a moving average over about ten minutes.")
    last_hour: int = Field(description="Members received in the last hour.")
    senders: int = Field(description=_DISTINCT)
    client_addresses: int = Field(description=_DISTINCT)

    @classmethod
    def of(cls, loaded: LoadedBatch, stream: str, now: float) -> Self:
        batch = loaded.batch
        return cls(
            batch_id=public_id(stream, batch.id),
            stream=stream,
            subject=Counter(each.fingerprint.subject for each in loaded.exemplars).most_common(1)[0][0],
            size=batch.size,
            in_window=batch.in_window,
            recipients=batch.recipients,
            first_seen=datetime.fromtimestamp(batch.first_time, UTC),
            last_seen=datetime.fromtimestamp(batch.last_time, UTC),
            rate=round(batch.rate(now), 3),
            last_hour=batch.last_hour(now),
            senders=batch.senders,
            client_addresses=batch.client_addresses,
        )


class Erased(BaseModel):
    erased: int = Field(description="How many mails.")


def from_cursor(cursor: str | None) -> bytes | None:
    return bytes.fromhex(cursor) if cursor else None


def to_cursor(position: bytes | None) -> str | None:
    return position.hex() if position else None
