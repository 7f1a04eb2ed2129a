"""Routes that correct batches."""

from fastapi import APIRouter, Request

from mailflock.engine.ids import public_id, split_id
from mailflock.errors import InputError
from mailflock.features.audit.trail import Author
from mailflock.features.corrections.corrections import CORRECTIONS, confirm, withdraw
from mailflock.features.corrections.merging import merge_warning
from mailflock.features.corrections.split_preview import Outlook, outlook_of
from mailflock.features.corrections.splitting import Wanted
from mailflock.server.api.parameters import NAMES_STATE
from mailflock.server.service import Service
from mailflock.server.web.access import Admitted, Caller, open_to
from mailflock.server.web.json_body import Noted, json_body
from mailflock.server.web.locating import author_of, campaign_of, locate, service_of, stream_for
from mailflock.server.web.openapi import takes
from mailflock.server.web.schemas.corrections import (
    CorrectedBatch,
    CorrectionFacts,
    Merge,
    MergedBatch,
    MergeOutlook,
    Split,
    SplitBatch,
)
from mailflock.server.web.schemas.facts import BatchFacts, Cursor, Limit, Listing, from_cursor, to_cursor
from mailflock.settings import DEFAULT_STREAM
from mailflock.store.queries import batch_named
from mailflock.store.stream import Stream

router = APIRouter(prefix="/v1", tags=["corrections"])


@router.post("/batches/{batch_id}/merge", openapi_extra=takes(Merge), dependencies=NAMES_STATE)
async def merge_batch(request: Request, caller: Admitted, batch_id: str) -> MergedBatch:
    """Moves this batch's mails into another, and answers with that. This batch's id then leads there."""
    service, wanted = service_of(request), await json_body(request, Merge)
    stream, source_id = locate(service, "batch", batch_id, caller)
    target_id, author = _in_same_stream(stream, wanted.into), author_of(request, caller, wanted.note)
    warning = await service.run(lambda: _warning(stream, source_id, wanted))
    keeps_source = wanted.keep_verdict == "merged"
    campaign = campaign_of(service, batch_id, caller)
    key = await service.run(lambda: campaign.merge(target_id, author, keeps_source=keeps_source))
    return MergedBatch(warning=warning, **(await _corrected(service, stream, target_id, key)).model_dump())


@router.post("/batches/{batch_id}/merge/preview", openapi_extra=takes(Merge))
async def preview_merge(request: Request, caller: Admitted, batch_id: str) -> MergeOutlook:
    """Changes nothing, and says whether the merge would end a verdict."""
    service, wanted = service_of(request), await json_body(request, Merge)
    stream, source_id = locate(service, "batch", batch_id, caller)
    return MergeOutlook(warning=await service.run(lambda: _warning(stream, source_id, wanted)))


@router.post("/batches/{batch_id}/split", openapi_extra=takes(Split), dependencies=NAMES_STATE)
async def split_batch(request: Request, caller: Admitted, batch_id: str) -> SplitBatch:
    """Moves some mails into a new batch, and answers with that."""
    service, body = service_of(request), await json_body(request, Split)
    (stream, wanted), author = _wanted(service, caller, batch_id, body), author_of(request, caller, body.note)
    outlook = await service.run(lambda: _outlook(service, stream, wanted, author))
    campaign = campaign_of(service, batch_id, caller)
    entry = await service.run(lambda: campaign.split(wanted, author, service.settings.rules))
    made = await _corrected(service, stream, entry.other_batch_id, entry.correction)
    return SplitBatch(freed_from=outlook.verdict, outlook=outlook, **made.model_dump())


@router.post("/batches/{batch_id}/split/preview", openapi_extra=takes(Split))
async def preview_split(request: Request, caller: Admitted, batch_id: str) -> Outlook:
    """Changes nothing, and says what a split would do to later mail."""
    service, body = service_of(request), await json_body(request, Split)
    return await service.run(lambda: _outlook(service, *_wanted(service, caller, batch_id, body), Author("")))


@router.post("/batches/{batch_id}/confirm", openapi_extra=takes(Noted), dependencies=NAMES_STATE)
async def confirm_batch(request: Request, caller: Admitted, batch_id: str) -> CorrectedBatch:
    """Says that the batch is right as it is."""
    service, wanted = service_of(request), await json_body(request, Noted)
    stream, stored_id = locate(service, "batch", batch_id, caller)
    key = await service.run(lambda: confirm(stream, stored_id, author_of(request, caller, wanted.note)))
    return await _corrected(service, stream, stored_id, key)


@router.get("/corrections")
@open_to("read")
async def list_corrections(
    request: Request, caller: Admitted, stream: str = DEFAULT_STREAM, limit: Limit = 50, cursor: Cursor = None
) -> Listing[CorrectionFacts]:
    """Lists the corrections that are kept for retraining, the latest first."""
    service = service_of(request)
    found = stream_for(service, stream, caller)
    page = await service.run(
        lambda: CORRECTIONS.page(found, b"", limit, from_cursor(cursor), descending=True)
    )
    items = [CorrectionFacts.of(key, correction, stream) for key, correction in page.items]
    return Listing(items=items, next_cursor=to_cursor(page.cursor))


@router.delete("/corrections/{correction_id}", status_code=204)
async def withdraw_correction(request: Request, caller: Admitted, correction_id: str) -> None:
    """Keeps a mistaken correction out of retraining. No mail moves."""
    service = service_of(request)
    stream, key = locate(service, "correction", correction_id, caller)
    await service.run(lambda: withdraw(stream, key, author_of(request, caller, "")))


def _warning(stream: Stream, source_id: bytes, wanted: Merge) -> str | None:
    source, target = (batch_named(stream, each) for each in (source_id, _in_same_stream(stream, wanted.into)))
    return merge_warning(source, target, keeps_source=wanted.keep_verdict == "merged")


def _in_same_stream(stream: Stream, named: str) -> bytes:
    parts = split_id(named)
    if not parts or parts[0] != stream.name:
        raise InputError(f"{named!r} is not an id of the stream {stream.name!r}")
    return parts[1]


async def _corrected(service: Service, stream: Stream, batch_id: bytes, key: bytes) -> CorrectedBatch:
    loaded = await service.run(lambda: batch_named(stream, batch_id), may_shed=False)
    facts = BatchFacts.of(loaded, stream.name).model_dump()
    return CorrectedBatch(correction_id=public_id(stream.name, key), **facts)


def _wanted(service: Service, caller: Caller, batch_id: str, body: Split) -> tuple[Stream, Wanted]:
    stream, source_id = locate(service, "batch", batch_id, caller)
    mail_ids = [_in_same_stream(stream, each) for each in dict.fromkeys(body.mail_ids)]
    return stream, Wanted(source_id, mail_ids, body.with_like)


def _outlook(service: Service, stream: Stream, wanted: Wanted, author: Author) -> Outlook:
    return outlook_of(stream, wanted, author, service.detector.model, service.settings.margin)
