"""Routes for users' reports, and for trying rules."""

from typing import Annotated

from fastapi import APIRouter, Query, Request

from mailflock.engine.evidence import ReportKind
from mailflock.errors import InputError
from mailflock.features.evidence.finding import by_id, by_mail, login_behind
from mailflock.features.evidence.reports import REPORTS, Filed, file_report
from mailflock.features.evidence.rule_preview import effects_of
from mailflock.reading.limits import too_large
from mailflock.server.api.parameters import AnyStream
from mailflock.server.api.submitting.posted_mail import require_line_ends
from mailflock.server.service import Service
from mailflock.server.web.access import Admitted, open_to
from mailflock.server.web.body import UnreadBody
from mailflock.server.web.json_body import json_body
from mailflock.server.web.locating import load_batch, locate, service_of, stream_for, streams_for
from mailflock.server.web.openapi import takes
from mailflock.server.web.schemas.evidence import (
    FiledReport,
    ReporterName,
    ReportFacts,
    RuleEffect,
    TriedRules,
    WantedReport,
)
from mailflock.server.web.schemas.facts import Cursor, Limit, Listing, from_cursor, to_cursor
from mailflock.settings import DEFAULT_STREAM

router = APIRouter(prefix="/v1", tags=["evidence"])


@router.post("/mails/{mail_id}/reports", openapi_extra=takes(WantedReport))
@open_to("report")
async def report_known_mail(request: Request, caller: Admitted, mail_id: str) -> FiledReport:
    """Reports a mail by its id. Each reporter counts once for a batch, with their latest report."""
    service, wanted = service_of(request), await json_body(request, WantedReport)
    stream, stored_id = locate(service, "mail", mail_id, caller)
    filed = await service.run(
        lambda: file_report(stream, by_id(stream, stored_id), wanted.kind, wanted.reporter, service.settings)
    )
    return _counted(service, filed, wanted.kind, stream.name)


@router.post("/reports", openapi_extra=takes(None, "message/rfc822"))
@open_to("report")
async def report_mail(
    request: Request,
    caller: Admitted,
    unread: UnreadBody,
    kind: ReportKind,
    reporter: Annotated[ReporterName | None, Query()] = None,
    sent_to: Annotated[
        str,
        Query(description="In place of `reporter`: where the forward went. Its sender's login then counts."),
    ] = "",
    stream: AnyStream = None,
    forward: Annotated[bool, Query(description="False if the body is surely the mail itself.")] = True,
) -> FiledReport:
    """Reports the mail in the body, or the one that it forwards. It does not become a member."""
    service = service_of(request)
    if bool(reporter) == bool(sent_to):
        raise InputError("give either `reporter` or `sent_to`")
    streams, settings = streams_for(service, stream, caller), service.settings
    limit = settings.max_mail_bytes
    raw = b"".join([each async for each in unread.blocks(limit, too_large(limit), most_held=limit)])
    require_line_ends(raw)

    def file() -> tuple[Filed, str]:
        model = service.detector.model
        # A forward may have gone to the outbound stream, whichever stream the report is for.
        who = reporter or login_behind(streams_for(service, None, caller), raw, sent_to, model, settings)
        if found := by_mail(streams, raw, who, model, settings, may_be_forward=forward):
            return file_report(*found, kind, who, settings), found[0].name
        return Filed("no_match"), streams[0].name

    filed, name = await service.run(file)
    return _counted(service, filed, kind, name)


@router.get("/batches/{batch_id}/reports")
@open_to("read")
async def list_reports(
    request: Request, caller: Admitted, batch_id: str, limit: Limit = 50, cursor: Cursor = None
) -> Listing[ReportFacts]:
    """Lists the reports that count for a batch."""
    service = service_of(request)
    stream, loaded = await load_batch(service, batch_id, caller)
    page = await service.run(lambda: REPORTS.page(stream, loaded.batch.id, limit, from_cursor(cursor)))
    items = [ReportFacts.of(each, stream.name) for _, each in page.items]
    return Listing(items=items, next_cursor=to_cursor(page.cursor))


@router.post("/rules/preview", openapi_extra=takes(TriedRules))
@open_to("read")
async def preview_rules(
    request: Request, caller: Admitted, stream: str = DEFAULT_STREAM, cursor: Cursor = None
) -> Listing[RuleEffect]:
    """Says what the rules would have done to the window's mail. A short page need not be the last."""
    service, tried = service_of(request), await json_body(request, TriedRules)
    found, settings, model = stream_for(service, stream, caller), service.settings, service.detector.model
    rules = settings.rules if tried.rules is None else tried.rules
    page = await service.run(lambda: effects_of(rules, found, model, settings.margin, from_cursor(cursor)))
    items = [RuleEffect.of(each, stream) for each in page.items]
    return Listing(items=items, next_cursor=to_cursor(page.cursor))


def _counted(service: Service, filed: Filed, kind: ReportKind, stream: str) -> FiledReport:
    service.metrics.reports.labels(stream, kind, filed.outcome).inc()
    return FiledReport.of(filed, stream)
