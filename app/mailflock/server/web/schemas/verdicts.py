"""Verdicts and the audit trail, as they are asked for and shown."""

from datetime import datetime
from typing import Literal, Self

from pydantic import BaseModel, Field

from mailflock.engine.batch import LoadedBatch
from mailflock.engine.ids import public_id
from mailflock.engine.member import Action
from mailflock.engine.pin import Verdict
from mailflock.features.audit.trail import Entry, Event
from mailflock.features.verdicts.preview import Reach
from mailflock.features.verdicts.terms import Terms
from mailflock.server.web.json_body import Noted
from mailflock.server.web.schemas.facts import BatchFacts, VerdictFacts, moment
from mailflock.settings.names import Label
from mailflock.settings.quantities import Lifetime


class _Expiring(Noted):
    expires_in: Lifetime | None = Field(
        None, description='A time like "12h", or seconds from 3600 up. Null for never.'
    )


class WantedVerdict(_Expiring):
    action: Action
    streams: list[Label] | None = Field(
        None, description="Other streams that it covers too. If not given, they stay as they are."
    )
    whole_template: bool | None = Field(
        None,
        description="Reach all mail of the template, whatever it says. If not given, that stays as it is.",
    )
    ignored_marks: list[str] | None = Field(
        None,
        max_length=100,
        description="The `mark_id` of each mark to take off. If not given, they stay as they are.",
    )
    recall: bool | None = Field(
        None,
        description="Also move the delivered copies that it reaches to Junk. If not given, as before.",
    )


class WantedAccountVerdict(_Expiring):
    action: Literal["hold", "defer", "reject"]


class AccountVerdictFacts(VerdictFacts):
    user: str
    streams: list[str]
    state: str


class GivenVerdict(VerdictFacts):
    batch_id: str
    streams: list[str] = Field(description="Those that it covers, of the token's.")
    terms: Terms = Field(description="What it asks of a mail, and whom it spares.")
    reach: Reach | None = Field(None, description="Only in a dry run.")
    state: str

    @classmethod
    def on(
        cls,
        loaded: LoadedBatch,
        verdict: Verdict,
        streams: list[str],
        terms: Terms,
        reach: Reach | None = None,
    ) -> Self:
        """Describes the verdict on a batch, whose own stream must come first in `streams`."""
        batch_id, facts = public_id(streams[0], loaded.batch.id), VerdictFacts.of(verdict).model_dump()
        return cls(
            batch_id=batch_id,
            streams=list(dict.fromkeys(streams)),
            terms=terms,
            reach=reach,
            state=loaded.batch.state,
            **facts,
        )


class JudgedBatch(BatchFacts):
    terms: Terms = Field(description="What its verdict asks of a mail. This list counts no spared mail.")


class Undone(BaseModel):
    batch_id: str
    verdict: VerdictFacts | None = Field(description="The one that stands now.")


class AuditEntry(BaseModel):
    time: datetime
    batch_id: str = Field(description="Empty if the entry is about no one batch.")
    event: Event
    by: str
    note: str
    before: VerdictFacts | None
    after: VerdictFacts | None
    other_batch_id: str | None = Field(description="The other side of a merge or split.")
    user: str | None = Field(description="The account that the verdict is on.")
    mails: int | None = Field(description="How many were recalled, restored, released, deleted or erased.")

    @classmethod
    def of(cls, entry: Entry, stream: str) -> Self:
        return cls(
            time=moment(entry.time),
            batch_id=public_id(stream, entry.batch_id) if entry.batch_id else "",
            event=entry.event,
            by=entry.by,
            note=entry.note,
            before=VerdictFacts.of(entry.before) if entry.before else None,
            after=VerdictFacts.of(entry.after) if entry.after else None,
            other_batch_id=public_id(stream, entry.other_batch_id) if entry.other_batch_id else None,
            user=entry.user or None,
            mails=entry.mails or None,
        )
