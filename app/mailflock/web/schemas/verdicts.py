"""Verdicts and the audit trail, as they are asked for and shown."""

from datetime import datetime
from typing import Self

from pydantic import BaseModel, Field

from mailflock.operations.preview import Reach
from mailflock.settings.values import Seconds
from mailflock.web.json_body import Noted
from mailflock.web.schemas.facts import VerdictFacts, moment
from mailflock.window.ids import public_id
from mailflock.window.member import Action
from mailflock.window.records import audit


class WantedVerdict(Noted):
    action: Action
    expires_in: Seconds | None = Field(
        None, description='Seconds, or a time like "12h". Never, if not given.'
    )


class GivenVerdict(VerdictFacts):
    batch_id: str
    reach: Reach | None = Field(None, description="Only in a dry run.")


class Undone(BaseModel):
    batch_id: str
    verdict: VerdictFacts | None = Field(description="The one that stands now.")


class HeldBatch(BaseModel):
    batch_id: str
    first_held: datetime
    reason: str


class AuditEntry(BaseModel):
    time: datetime
    batch_id: str
    event: audit.Event
    by: str
    note: str
    before: VerdictFacts | None
    after: VerdictFacts | None
    other_batch_id: str | None = Field(description="The other side of a merge or split.")

    @classmethod
    def of(cls, entry: audit.Entry, stream: str) -> Self:
        return cls(
            time=moment(entry.time),
            batch_id=public_id(stream, entry.batch_id),
            event=entry.event,
            by=entry.by,
            note=entry.note,
            before=VerdictFacts.of(entry.before) if entry.before else None,
            after=VerdictFacts.of(entry.after) if entry.after else None,
            other_batch_id=public_id(stream, entry.other_batch_id) if entry.other_batch_id else None,
        )
