"""Routes for verdicts, the queue ids that they concern, and the audit trail."""

from typing import Annotated

from fastapi import APIRouter, Query, Request
from fastapi.responses import PlainTextResponse

from mailflock.engine.pin import Verdict
from mailflock.errors import NotFoundError
from mailflock.features.incidents.queue_ids import queue_ids
from mailflock.features.search.lists import trail_during, verdicts_during
from mailflock.features.verdicts import verdicts
from mailflock.features.verdicts.across_streams import Campaign
from mailflock.features.verdicts.preview import reach_of, standing_terms
from mailflock.features.verdicts.terms import terms_of, with_choices
from mailflock.server.api.parameters import NAMES_STATE, During
from mailflock.server.web.access import Admitted, open_to
from mailflock.server.web.json_body import Note, json_body
from mailflock.server.web.locating import author_of, campaign_of, load_batch, locate, service_of, stream_for
from mailflock.server.web.openapi import takes
from mailflock.server.web.schemas.facts import (
    BatchFacts,
    Cursor,
    Limit,
    Listing,
    VerdictFacts,
    from_cursor,
    to_cursor,
)
from mailflock.server.web.schemas.verdicts import AuditEntry, GivenVerdict, JudgedBatch, Undone, WantedVerdict
from mailflock.settings import DEFAULT_STREAM
from mailflock.store.queries import batch_named, find_batch, ids_of_batch

router = APIRouter(prefix="/v1", tags=["verdicts"])


@router.put("/batches/{batch_id}/verdict", openapi_extra=takes(WantedVerdict), dependencies=NAMES_STATE)
async def give_verdict(
    request: Request,
    caller: Admitted,
    batch_id: str,
    dry_run: Annotated[
        bool, Query(description="Change nothing, and say what the verdict would reach.")
    ] = False,
) -> GivenVerdict:
    """Applies to the batch's next member on every worker, also after the window has moved on."""
    service, wanted = service_of(request), await json_body(request, WantedVerdict)
    stream, loaded = await load_batch(service, batch_id, caller)
    author = author_of(request, caller, wanted.note)
    new = verdicts.new_verdict(wanted.action, author, wanted.expires_in, stream.now)
    new = verdicts.renewed(loaded.verdict, new, wanted.model_fields_set)
    verdict = await service.run(
        lambda: with_choices(new, loaded, stream, wanted.whole_template, wanted.ignored_marks, wanted.recall)
    )
    chosen = (
        None if wanted.streams is None else [stream_for(service, name, caller) for name in wanted.streams]
    )
    if dry_run:
        model, margin = service.detector.model, service.settings.margin
        reach = await service.run(lambda: reach_of(verdict, loaded, stream, model, margin))
        return GivenVerdict.on(loaded, verdict, [stream.name, *(wanted.streams or ())], reach.terms, reach)
    campaign = campaign_of(service, batch_id, caller)
    await service.run(lambda: campaign.give(verdict, author, chosen))
    return await service.run(lambda: _standing(campaign, verdict), may_shed=False)


@router.get("/batches/{batch_id}/verdict")
@open_to("helpdesk", "read")
async def get_verdict(request: Request, caller: Admitted, batch_id: str) -> GivenVerdict:
    """Returns a batch's verdict, with the streams that it covers."""
    service = service_of(request)
    return await service.run(lambda: _standing(campaign_of(service, batch_id, caller)))


@router.delete("/batches/{batch_id}/verdict", status_code=204, dependencies=NAMES_STATE)
async def lift_verdict(request: Request, caller: Admitted, batch_id: str, note: Note = "") -> None:
    """Lifts a verdict. Mail that is held stays held until `mailflock release` releases it."""
    service = service_of(request)
    await service.run(lambda: campaign_of(service, batch_id, caller).lift(author_of(request, caller, note)))


@router.post("/batches/{batch_id}/verdict/undo", dependencies=NAMES_STATE)
async def undo_verdict(request: Request, caller: Admitted, batch_id: str, note: Note = "") -> Undone:
    """Puts back what stood before a person's last change of the verdict, in each stream that it changed."""
    service = service_of(request)
    campaign = campaign_of(service, batch_id, caller)
    await service.run(lambda: campaign.undo(author_of(request, caller, note)))
    loaded = await service.run(lambda: find_batch(campaign.stream, campaign.batch_id), may_shed=False)
    return Undone(
        batch_id=batch_id, verdict=VerdictFacts.of(loaded.verdict) if loaded and loaded.verdict else None
    )


@router.get("/verdicts")
@open_to("read")
async def list_verdicts(
    request: Request,
    caller: Admitted,
    period: During,
    stream: str = DEFAULT_STREAM,
    limit: Limit = 50,
    cursor: Cursor = None,
) -> Listing[JudgedBatch]:
    """Lists the batches that have a verdict, the latest given first."""
    service = service_of(request)
    found = stream_for(service, stream, caller)
    page = await service.run(lambda: verdicts_during(found, period, limit, from_cursor(cursor)))
    items = await service.run(
        lambda: [
            JudgedBatch(**dict(BatchFacts.of(each, stream)), terms=terms_of(each)) for each in page.items
        ]
    )
    return Listing(items=items, next_cursor=to_cursor(page.cursor))


@router.get("/batches/{batch_id}/queue-ids", response_class=PlainTextResponse)
@open_to("read")
async def list_queue_ids(
    request: Request,
    caller: Admitted,
    batch_id: str,
    spared: Annotated[bool, Query(description="Also exempt mail, and weak matches.")] = False,
    server: Annotated[str | None, Query(description="Only mail in this mail server's queue.")] = None,
) -> str:
    """Lists a batch's queue ids, one a line, as `postsuper` reads them."""
    service = service_of(request)
    stream, stored_id = locate(service, "batch", batch_id, caller)
    ids = await service.run(
        lambda: queue_ids(
            stream, stored_id, server, service.detector.model, service.settings.margin, with_spared=spared
        )
    )
    return "".join(f"{each}\n" for each in ids)


@router.get("/audit")
@open_to("read")
async def list_audit_trail(
    request: Request,
    caller: Admitted,
    period: During,
    stream: str = DEFAULT_STREAM,
    batch_id: Annotated[str | None, Query(description="Only this batch, in its own stream.")] = None,
    limit: Limit = 50,
    cursor: Cursor = None,
) -> Listing[AuditEntry]:
    """Lists every change, the latest first."""
    service = service_of(request)
    found, stored_id = (
        locate(service, "batch", batch_id, caller)
        if batch_id
        else (stream_for(service, stream, caller), None)
    )
    ids = await service.run(lambda: ids_of_batch(found, stored_id)) if stored_id else None
    page = await service.run(lambda: trail_during(found, ids, period, limit, from_cursor(cursor)))
    items = [AuditEntry.of(each, found.name) for each in page.items]
    return Listing(items=items, next_cursor=to_cursor(page.cursor))


def _standing(campaign: Campaign, given: Verdict | None = None) -> GivenVerdict:
    loaded = batch_named(campaign.stream, campaign.batch_id)
    if not (verdict := loaded.verdict or given):
        raise NotFoundError("this batch has no verdict")
    streams = list(dict.fromkeys([campaign.stream.name, *(each.name for each, _ in campaign.others())]))
    return GivenVerdict.on(loaded, verdict, streams, standing_terms(loaded, campaign.stream))
