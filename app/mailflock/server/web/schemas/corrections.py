"""Merges, splits and confirmations, as they are asked for and shown."""

from datetime import datetime
from typing import Literal, Self

from pydantic import BaseModel, Field

from mailflock.engine.ids import public_id
from mailflock.engine.member import Action
from mailflock.features.corrections.corrections import Correction, CorrectionKind
from mailflock.features.corrections.split_preview import Outlook
from mailflock.features.corrections.splitting import MAX_SPLIT
from mailflock.server.web.json_body import Noted
from mailflock.server.web.schemas.facts import BatchFacts, moment


class Merge(Noted):
    into: str = Field(description="The batch that stays.")
    keep_verdict: Literal["into", "merged"] = Field("into", description="Whose stays, if both have one.")


class MergeOutlook(BaseModel):
    warning: str | None = Field(description="If it ends or weakens a verdict.")


class Split(Noted):
    mail_ids: list[str] = Field(min_length=1, max_length=MAX_SPLIT)
    with_like: bool = Field(False, description="Also take the batch's other mails that are like these.")


class CorrectedBatch(BatchFacts):
    correction_id: str


class MergedBatch(CorrectedBatch, MergeOutlook):
    pass


class SplitBatch(CorrectedBatch):
    freed_from: Action | None = Field(
        description="A verdict to hold, defer or reject that stays with the other batch."
    )
    outlook: Outlook


class CorrectionFacts(BaseModel):
    correction_id: str
    kind: CorrectionKind
    time: datetime
    by: str
    note: str
    batch_id: str = Field(description="The batch that was merged away, split off or confirmed.")
    other_batch_id: str | None
    subject: str
    other_subject: str | None

    @classmethod
    def of(cls, key: bytes, correction: Correction, stream: str) -> Self:
        return cls(
            correction_id=public_id(stream, key),
            kind=correction.kind,
            time=moment(correction.time),
            by=correction.by,
            note=correction.note,
            batch_id=public_id(stream, correction.batch_id),
            other_batch_id=public_id(stream, correction.other_batch_id)
            if correction.other_batch_id
            else None,
            subject=correction.mails[0].fingerprint.subject,
            other_subject=correction.others[0].fingerprint.subject if correction.others else None,
        )
