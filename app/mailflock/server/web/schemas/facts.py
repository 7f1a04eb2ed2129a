"""Mails, batches and lists as the API shows them."""

from datetime import UTC, datetime
from typing import Annotated, Generic, Self, TypeVar

from fastapi import Query
from pydantic import BaseModel, Field

from mailflock.engine.batch import LoadedBatch
from mailflock.engine.distinct import DISTINCT_SAMPLE
from mailflock.engine.ids import public_id
from mailflock.engine.member import Action, Member
from mailflock.engine.pin import Verdict

Item = TypeVar("Item")
Limit = Annotated[int, Query(ge=1, le=1000)]
Cursor = Annotated[str | None, Query(pattern="^([0-9a-f]{2}){1,64}$", description="The last `next_cursor`.")]
_DISTINCT = f"Distinct ones so far: exact below {DISTINCT_SAMPLE}, and then an estimate."


class Listing(BaseModel, Generic[Item]):
    items: list[Item]
    next_cursor: str | None = Field(description="Null on the last page.")


def moment(seconds: float) -> datetime:
    return datetime.fromtimestamp(seconds, UTC)


class VerdictFacts(BaseModel):
    action: Action
    note: str
    by: str
    given_at: datetime
    expires_at: datetime | None
    rule: str | None = Field(None, description="The rule that gave it, if no person did.")
    recall: bool = Field(False, description="It also moves delivered copies to Junk.")

    @classmethod
    def of(cls, verdict: Verdict) -> Self:
        return cls(
            action=verdict.action,
            note=verdict.note,
            by=verdict.by,
            given_at=moment(verdict.time),
            expires_at=moment(verdict.expires) if verdict.expires else None,
            rule=verdict.rule or None,
            recall=verdict.recall,
        )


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
    former_queue_id: str | None = Field(description="The id that it had before it was queued again.")
    server: str | None
    user: str | None
    action: Action
    reason: str
    flagged: bool = Field(description="As spam, by the site's filter.")
    trapped: bool = Field(description="It was sent to a trap.")
    sender_name: str | None
    link_domains: list[str]
    file_hashes: list[str] = Field(description="SHA-256.")

    @classmethod
    def of(cls, member: Member, stream: str) -> Self:
        return cls(
            mail_id=public_id(stream, member.id),
            batch_id=public_id(stream, member.batch_id),
            stream=stream,
            received_at=moment(member.time),
            score=member.score,
            subject=member.subject,
            sender=member.sender or None,
            message_id=member.message_id or None,
            mail_from=member.mail_from or None,
            recipients=list(member.recipients),
            client_address=member.client_address or None,
            queue_id=member.queue_id or None,
            former_queue_id=member.former_queue_id or None,
            server=member.server or None,
            user=member.user or None,
            action=member.action,
            reason=member.reason,
            flagged=member.is_flagged,
            trapped=member.is_trapped,
            sender_name=member.sender_name or None,
            link_domains=list(member.link_domains),
            file_hashes=list(map(bytes.hex, member.files)),
        )


class FoundMails(Listing[MailFacts]):
    total: int = Field(description="The matches on this page and after it.")
    total_is_exact: bool = Field(description="False if there were too many to read them all.")


class EvidenceFacts(BaseModel):
    flagged: int = Field(description="Mails that the site's filter found to be spam.")
    traps: int = Field(description="Mails that were sent to a trap.")
    spam_reports: int = Field(description="Users who reported it as spam.")
    ham_reports: int = Field(description="Users who reported it as not spam.")
    taste_reports: int = Field(description="Users who reported a known sender's usual mail as spam.")
    familiar: int = Field(description="Mails in which a known sender had nothing new.")


class BatchFacts(BaseModel):
    batch_id: str
    stream: str
    subject: str = Field(description="The most common among its mails.")
    size: int = Field(description="All members so far.")
    in_window: int = Field(description="Members that the window still holds.")
    recipients: int = Field(description="Summed over all members so far.")
    first_seen: datetime
    last_seen: datetime
    rate: float = Field(description="Mails a minute, as a moving average over about ten minutes.")
    last_hour: int = Field(description="Members received in the last hour.")
    senders: int = Field(description=_DISTINCT)
    client_addresses: int = Field(description=_DISTINCT)
    link_domains: list[str] = Field(description="Those of a few members.")
    verdict: VerdictFacts | None
    corrected: bool = Field(description="An operator has merged, split or confirmed it.")
    evidence: EvidenceFacts
    state: str = Field(description="For `seen`. It changes with each verdict and correction.")

    @classmethod
    def of(cls, loaded: LoadedBatch, stream: str) -> Self:
        batch, pin, verdict, now = loaded.batch, loaded.pin, loaded.verdict, loaded.now
        return cls(
            batch_id=public_id(stream, batch.id),
            stream=stream,
            subject=loaded.subject,
            size=batch.size,
            in_window=batch.in_window,
            recipients=batch.recipients,
            first_seen=moment(batch.first_time),
            last_seen=moment(batch.last_time),
            rate=round(batch.rate(now), 3),
            last_hour=batch.last_hour(now),
            senders=batch.senders,
            client_addresses=batch.client_addresses,
            link_domains=list(batch.link_domains),
            verdict=VerdictFacts.of(verdict) if verdict else None,
            corrected=bool(pin and pin.corrected),
            evidence=EvidenceFacts(**batch.evidence._asdict()),
            state=batch.state,
        )


class Erased(BaseModel):
    erased: int = Field(description="How many mails, plus the address's reports on other mail.")


def from_cursor(cursor: str | None) -> bytes | None:
    return bytes.fromhex(cursor) if cursor else None


def to_cursor(position: bytes | None) -> str | None:
    return position.hex() if position else None
