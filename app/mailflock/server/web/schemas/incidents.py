"""Held mail, recalls and the incident report, as they are sent and shown."""

from collections import Counter
from datetime import datetime
from typing import Annotated, Self

from pydantic import BaseModel, Field

from mailflock.engine.ids import ID_BYTES, public_id
from mailflock.engine.member import Member
from mailflock.features.incidents.held_mail import Held, Settlement, mail_in
from mailflock.features.incidents.incident import Fate, Incident
from mailflock.features.incidents.recall import Recalled
from mailflock.server.web.json_body import Noted
from mailflock.server.web.schemas.facts import BatchFacts, moment
from mailflock.server.web.schemas.verdicts import AuditEntry

# Each request is one commit, which has to stay short.
_MOST_AT_ONCE = 100
_LISTED = 10_000

_Text = Annotated[str, Field(min_length=1, max_length=1000)]
HELD_ID = "^([0-9a-f]{2}){1,64}$"
HeldIds = Annotated[list[Annotated[str, Field(pattern=HELD_ID)]], Field(max_length=_MOST_AT_ONCE)]


class HeldMail(BaseModel):
    held_id: str
    stream: str
    mail_id: str
    batch_id: str = Field(description="The id that its batch had then.")
    queue_id: str
    server: str | None
    held_at: datetime
    sender: str | None
    recipients: list[str]
    more_recipients: int = Field(description="How many it has besides those.")
    subject: str
    reason: str
    stays_because: str | None = Field(
        description="Why a release of its whole batch leaves it held, if it does."
    )

    @classmethod
    def of(cls, key: bytes, held: Held, stream: str, stays_because: str | None) -> Self:
        return cls(
            held_id=key.hex(),
            stream=stream,
            mail_id=public_id(stream, mail_in(key)),
            batch_id=public_id(stream, key[:ID_BYTES]),
            queue_id=held.queue_id,
            server=held.server or None,
            held_at=moment(held.time),
            sender=held.sender or None,
            recipients=list(held.recipients),
            more_recipients=held.more_recipients,
            subject=held.subject,
            reason=held.reason,
            stays_because=stays_because,
        )


class Settled(Noted):
    held_ids: HeldIds
    outcome: Settlement = Field(description="`gone` if the queue no longer has it.")


class Changed(BaseModel):
    changed: int = Field(description="How many were not noted so already.")


class Receipt(BaseModel):
    recipient: str
    received_at: datetime
    mail_id: str
    fate: Fate


class Recallable(BaseModel):
    mail_id: str
    received_at: datetime
    recipients: list[str]
    sender: str
    message_id: str
    body_digest: str = Field(description="XXH3-64 of the body, without white space.")

    @classmethod
    def of(cls, member: Member, stream: str) -> Self:
        return cls(
            mail_id=public_id(stream, member.id),
            received_at=moment(member.time),
            recipients=list(member.recipients),
            sender=member.sender,
            message_id=member.message_id,
            body_digest=f"{member.body_digest:016x}",
        )


class Copy(BaseModel):
    mail_id: str
    user: _Text
    guid: _Text = Field(description="Dovecot's id of the copy.")
    mailbox: _Text = Field(description="Where it was.")
    junk: _Text = Field(description="Where it was moved to.")
    host: str = Field("", description="The host whose agent moved it, if one did.")
    stays_because: str | None = Field(
        None, description="Why an undo leaves it there, if it does. It is only read."
    )

    @classmethod
    def of(cls, copy: Recalled, stream: str, stays_because: str | None) -> Self:
        mail_id = public_id(stream, copy.mail_id)
        return cls(
            mail_id=mail_id,
            user=copy.user,
            guid=copy.guid,
            mailbox=copy.mailbox,
            junk=copy.junk,
            host=copy.host,
            stays_because=stays_because,
        )

    def stored(self, mail_id: bytes, now: float, host: str = "") -> Recalled:
        return Recalled(mail_id, self.user, self.guid, self.mailbox, self.junk, now, host=host)


class Copies(Noted):
    copies: list[Copy] = Field(max_length=_MOST_AT_ONCE)


class Tally(BaseModel):
    distinct: int
    mails: dict[str, int] = Field(description=f"For each of the commonest {_LISTED:,}.")

    @classmethod
    def of(cls, counts: Counter[str]) -> Self:
        return cls(distinct=len(counts), mails=dict(counts.most_common(_LISTED)))


class IncidentReport(BaseModel):
    """`delivered`, `held`, `deleted` and `refused` add up to `counted`. The lists are of the window."""

    batch: BatchFacts
    first_seen: datetime
    last_seen: datetime
    counted: int = Field(description="The mails in the window, and those on record as held or recalled.")
    delivered: int = Field(description="At once, or after a release.")
    held: int = Field(description="And not released or deleted since.")
    deleted: int
    refused: int = Field(description="Deferred or rejected.")
    released: int = Field(description="Those of the delivered that had been held.")
    recalled: int = Field(description="Those of the delivered of which a copy was moved to Junk.")
    recalled_copies: int
    recipients: Tally = Field(description="Those who got it.")
    senders: Tally
    accounts: Tally
    client_addresses: Tally
    subjects: Tally
    link_domains: Tally
    file_hashes: Tally = Field(description="SHA-256.")
    related: list[BatchFacts] = Field(
        description="The same campaign in other streams. Each has its own report."
    )
    audit: list[AuditEntry] = Field(description="The earliest first.")

    @classmethod
    def of(cls, found: Incident, stream: str) -> Self:
        batch, fates = BatchFacts.of(found.loaded, stream), found.fates
        lists = [name for name, field in cls.model_fields.items() if field.annotation is Tally]
        return cls(
            batch=batch,
            first_seen=batch.first_seen,
            last_seen=batch.last_seen,
            counted=fates.total(),
            delivered=fates["delivered"] + fates["released"],
            held=fates["held"],
            released=fates["released"],
            deleted=fates["deleted"],
            refused=fates["deferred"] + fates["rejected"],
            recalled=found.recalled,
            recalled_copies=found.recalled_copies,
            related=[BatchFacts.of(each, other.name) for other, each in found.related],
            audit=[AuditEntry.of(each, stream) for each in found.trail],
            **{name: Tally.of(getattr(found, name)) for name in lists},
        )
