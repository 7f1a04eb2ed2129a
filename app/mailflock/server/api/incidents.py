"""Routes for what became of a batch's mail: who got it, what is held, and what was taken back."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Annotated

from fastapi import APIRouter, Query, Request

from mailflock.engine.batch import LoadedBatch
from mailflock.engine.ids import public_id
from mailflock.errors import InputError
from mailflock.features.accounts.verdicts import account_named
from mailflock.features.audit.trail import Author
from mailflock.features.corrections.merging import finish_merges
from mailflock.features.incidents import held_mail, recall
from mailflock.features.incidents.freeing import why_held_stays, why_recalled_stays
from mailflock.features.incidents.incident import GOT_IT, incident_of, receipts_of
from mailflock.features.incidents.ordering import NO_TEXT
from mailflock.features.incidents.recall import Recalled
from mailflock.server.api.parameters import AnyStream, During
from mailflock.server.service import Service
from mailflock.server.web.access import Admitted, Caller, open_to
from mailflock.server.web.json_body import json_body
from mailflock.server.web.locating import (
    author_of,
    campaign_of,
    load_batch,
    locate,
    service_of,
    stream_for,
    streams_for,
)
from mailflock.server.web.openapi import takes
from mailflock.server.web.schemas.facts import Cursor, Limit, Listing, from_cursor, moment, to_cursor
from mailflock.server.web.schemas.incidents import (
    Changed,
    Copies,
    Copy,
    HeldMail,
    IncidentReport,
    Recallable,
    Receipt,
    Settled,
)
from mailflock.settings import DEFAULT_STREAM
from mailflock.store.queries import list_members
from mailflock.store.stream import Stream
from mailflock.store.transaction import Transaction

router = APIRouter(prefix="/v1", tags=["incidents"])


@router.get("/batches/{batch_id}/incident")
@open_to("read")
async def get_incident(request: Request, caller: Admitted, batch_id: str) -> IncidentReport:
    """Reports what happened, to whom, and what was done about it."""
    service = service_of(request)
    campaign = campaign_of(service, batch_id, caller)
    return await service.run(lambda: IncidentReport.of(incident_of(campaign), campaign.stream.name))


@router.get("/batches/{batch_id}/recipients")
@open_to("read")
async def list_recipients(
    request: Request,
    caller: Admitted,
    batch_id: str,
    stopped: Annotated[bool, Query(description="Also those whose mail was held or refused.")] = False,
    limit: Limit = 50,
    cursor: Cursor = None,
) -> Listing[Receipt]:
    """Lists who got the batch, and when. A short page need not be the last."""
    service = service_of(request)
    stream, loaded = await _whole_batch(service, batch_id, caller)
    page = await service.run(lambda: receipts_of(stream, loaded, limit, from_cursor(cursor)))
    items = [
        Receipt(
            recipient=recipient,
            received_at=moment(each.member.time),
            mail_id=public_id(stream.name, each.member.id),
            fate=each.fate_for(recipient),
        )
        for each, recipient in page.items
        if recipient and (stopped or each.fate_for(recipient) in GOT_IT)
    ]
    return Listing(items=items, next_cursor=to_cursor(page.cursor))


@router.get("/held/mails")
@open_to("helpdesk", "read")
async def list_held_mail(
    request: Request,
    caller: Admitted,
    period: During,
    stream: AnyStream = None,
    batch_id: Annotated[str | None, Query(description="Only this batch, in its own stream.")] = None,
    user: Annotated[str, Query(description="Only what this account sent.")] = "",
    limit: Limit = 50,
    cursor: Cursor = None,
) -> Listing[HeldMail]:
    """Lists the mail that is still held. A short page need not be the last."""
    service = service_of(request)
    streams, stored_id = streams_for(service, stream, caller), None
    if batch_id:
        own, stored_id = locate(service, "batch", batch_id, caller)
        streams = [own]
    read = partial(held_mail.still_held_in, streams, stored_id, limit)
    page = await service.run(lambda: period.sift(read, from_cursor(cursor), lambda row: row[1].time))
    name = account_named(user, service.settings) if user else None
    rows, stays = [each for each in page.items if name in (None, each[1].user)], dict[bytes, str]()
    model = service.detector.model
    for each in streams:
        if records := {key: held for key, held, where in rows if where == each.name}:
            stays |= await service.run(partial(why_held_stays, each, records, model, service.streams))
    items = [HeldMail.of(*row, stays.get(row[0])) for row in rows]
    return Listing(items=items, next_cursor=to_cursor(page.cursor))


@router.post("/held/outcomes", openapi_extra=takes(Settled))
async def settle_held_mail(request: Request, caller: Admitted, stream: str = DEFAULT_STREAM) -> Changed:
    """Notes what was done by hand in the mail server's queue. It does not touch that queue itself."""
    service, settled = service_of(request), await json_body(request, Settled)
    found, author = stream_for(service, stream, caller), author_of(request, caller, settled.note)
    keys = list(map(bytes.fromhex, settled.held_ids))
    changed = await service.run(
        lambda: found.transact(lambda tx: held_mail.settle(tx, keys, settled.outcome, author))
    )
    service.metrics.taken_back.labels(stream, settled.outcome).inc(changed)
    return Changed(changed=changed)


@router.get("/batches/{batch_id}/recallable")
@open_to("read")
async def list_recallable(
    request: Request, caller: Admitted, batch_id: str, limit: Limit = 50, cursor: Cursor = None
) -> Listing[Recallable]:
    """Lists the accepted mails that the verdict would reach. A short page need not be the last."""
    service = service_of(request)
    stream, loaded = await _whole_batch(service, batch_id, caller)
    model, settings = service.detector.model, service.settings
    if not settings.keep_text:
        raise InputError(NO_TEXT)
    page = await service.run(lambda: list_members(stream, loaded, limit, from_cursor(cursor)))
    found = await service.run(lambda: recall.recallable(page.items, loaded, stream, model, settings.margin))
    return Listing(
        items=[Recallable.of(each, stream.name) for each in found], next_cursor=to_cursor(page.cursor)
    )


@router.get("/batches/{batch_id}/recalled")
@open_to("read")
async def list_recalled(request: Request, caller: Admitted, batch_id: str) -> Listing[Copy]:
    """Lists the copies that were moved to Junk."""
    service = service_of(request)
    stream, stored_id = locate(service, "batch", batch_id, caller)
    found = await service.run(lambda: recall.recalled_in(stream, stored_id))
    stays = await service.run(lambda: why_recalled_stays(stream, stored_id, found, service.detector.model))
    items = [Copy.of(each, stream.name, stays.get(key)) for key, each in found.items()]
    return Listing(items=items, next_cursor=None)


@router.post("/batches/{batch_id}/recalled", openapi_extra=takes(Copies))
async def note_recalled(request: Request, caller: Admitted, batch_id: str) -> Changed:
    """Notes copies that are being moved to Junk. It does not move them itself."""
    return await _note(request, caller, batch_id, "recalled", recall.note_recalled)


@router.post("/batches/{batch_id}/restored", openapi_extra=takes(Copies))
async def note_restored(request: Request, caller: Admitted, batch_id: str) -> Changed:
    """Notes copies that are back where they were."""
    return await _note(request, caller, batch_id, "restored", recall.note_restored)


async def _whole_batch(service: Service, batch_id: str, caller: Caller) -> tuple[Stream, LoadedBatch]:
    """Returns a batch and its stream, once any merge has moved all of its mails."""
    stream, _ = locate(service, "batch", batch_id, caller)
    await service.run(lambda: finish_merges(stream))
    return await load_batch(service, batch_id, caller)


async def _note(
    request: Request,
    caller: Caller,
    batch_id: str,
    event: str,
    note: Callable[[Transaction, bytes, Sequence[Recalled], Author], int],
) -> Changed:
    service, given = service_of(request), await json_body(request, Copies)
    stream, stored_id = locate(service, "batch", batch_id, caller)
    author, now = author_of(request, caller, given.note), stream.now
    copies = [each.stored(locate(service, "mail", each.mail_id, caller)[1], now) for each in given.copies]
    changed = await service.run(lambda: stream.transact(lambda tx: note(tx, stored_id, copies, author)))
    service.metrics.taken_back.labels(stream.name, event).inc(changed)
    return Changed(changed=changed)
