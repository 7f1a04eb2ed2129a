"""Reports and rules, as they are sent and shown."""

from datetime import datetime
from typing import Annotated, Self

from pydantic import AfterValidator, BaseModel, ConfigDict, Field

from mailflock.engine.evidence import ReportKind
from mailflock.engine.ids import public_id
from mailflock.engine.member import mailbox_of
from mailflock.features.evidence.reports import Filed, Filing, Report
from mailflock.features.evidence.rule_preview import Effect
from mailflock.server.web.schemas.facts import BatchFacts, moment
from mailflock.settings.policy import Rules

_DETAILS: dict[Filing, str] = {
    "counted": "the report is counted",
    "repeated": "this reporter has said that of this batch before, so nothing has changed",
    "taste": "the mail is a known sender's usual mail, so the report is noted and holds nothing",
    "weak": "the mail matches its batch too weakly for the report to count",
    "no_match": "the mail matches no batch, so nothing has changed",
}


def _mailbox(text: str) -> str:
    name = mailbox_of(text)
    if not name or not name.isprintable() or " " in name or name.startswith("#"):
        raise ValueError("give the reporter's bare address or login")
    return name


ReporterName = Annotated[
    str, Field(max_length=320, description="An address or login."), AfterValidator(_mailbox)
]


class WantedReport(BaseModel):
    model_config = ConfigDict(extra="forbid")

    kind: ReportKind
    reporter: ReporterName


class FiledReport(BaseModel):
    batch_id: str | None
    outcome: Filing
    detail: str

    @classmethod
    def of(cls, filed: Filed, stream: str) -> Self:
        batch_id = public_id(stream, filed.batch_id) if filed.batch_id else None
        return cls(batch_id=batch_id, outcome=filed.outcome, detail=_DETAILS[filed.outcome])


class ReportFacts(BaseModel):
    kind: ReportKind
    reporter: str
    reported_at: datetime
    mail_id: str | None

    @classmethod
    def of(cls, report: Report, stream: str) -> Self:
        mail_id = public_id(stream, report.mail_id) if report.mail_id else None
        return cls(
            kind=report.kind, reporter=report.reporter, reported_at=moment(report.time), mail_id=mail_id
        )


class TriedRules(BaseModel):
    model_config = ConfigDict(extra="forbid")

    rules: Rules | None = Field(None, description="If not given, those of the service.")


class RuleEffect(BaseModel):
    batch: BatchFacts
    rule: str
    action: str
    mails: int = Field(description="How many it would have acted on.")
    since: datetime

    @classmethod
    def of(cls, effect: Effect, stream: str) -> Self:
        batch, rule = BatchFacts.of(effect.loaded, stream), effect.rule
        return cls(
            batch=batch, rule=rule.name, action=rule.action, mails=effect.mails, since=moment(effect.since)
        )
