"""Routes that order work on the mail hosts, and show what became of it."""

from typing import Annotated

from fastapi import APIRouter, Path, Query, Request

from mailflock.errors import InputError, NotFoundError
from mailflock.features.incidents.unattended import forget_agent
from mailflock.features.incidents.work import BY_ORDER, WORK, page_of_work
from mailflock.server.orders import agents_in, give_order, release_one
from mailflock.server.web.access import Admitted, open_to
from mailflock.server.web.json_body import Noted, json_body
from mailflock.server.web.locating import author_of, locate, service_of, stream_for, streams_for
from mailflock.server.web.openapi import takes
from mailflock.server.web.schemas.facts import Cursor, Limit, Listing, from_cursor, to_cursor
from mailflock.server.web.schemas.incidents import HELD_ID
from mailflock.server.web.schemas.work import ORDER_ID, AgentFacts, Ordered, WantedWork, WorkFacts
from mailflock.settings import DEFAULT_STREAM

router = APIRouter(prefix="/v1", tags=["incidents"])


@router.post("/work", openapi_extra=takes(WantedWork))
async def order_work(request: Request, caller: Admitted, stream: str = DEFAULT_STREAM) -> Ordered:
    """Orders a release, a deletion, a recall or its undo. The agents then carry that out."""
    service, wanted = service_of(request), await json_body(request, WantedWork)
    found, batch_id = (
        locate(service, "batch", wanted.batch_id, caller)
        if wanted.batch_id
        else (stream_for(service, stream, caller), b"")
    )
    author = author_of(request, caller, wanted.note)
    return Ordered.of(await service.run(lambda: give_order(service, found, batch_id, wanted, caller, author)))


@router.post("/held/mails/{held_id}/release", openapi_extra=takes(Noted))
@open_to("helpdesk")
async def release_one_mail(
    request: Request,
    caller: Admitted,
    held_id: Annotated[str, Path(pattern=HELD_ID)],
    stream: str = DEFAULT_STREAM,
) -> Ordered:
    """Orders the release of one held mail, whatever it is."""
    service, note = service_of(request), (await json_body(request, Noted)).note
    found, author = stream_for(service, stream, caller), author_of(request, caller, note)
    return Ordered.of(await service.run(lambda: release_one(service, found, held_id, caller, author)))


@router.get("/work")
@open_to("helpdesk", "read")
async def list_work(
    request: Request,
    caller: Admitted,
    order_id: Annotated[str | None, Query(pattern=ORDER_ID)] = None,
    batch_id: str | None = None,
    stream: str = DEFAULT_STREAM,
    limit: Limit = 50,
    cursor: Cursor = None,
) -> Listing[WorkFacts]:
    """Says what became of each mail of an order or a batch, on each host."""
    service, after = service_of(request), from_cursor(cursor)
    if order_id and not batch_id:
        found, name = stream_for(service, stream, caller), BY_ORDER + bytes.fromhex(order_id)
        page = await service.run(lambda: WORK.list_page(found, name, limit, after))
    elif batch_id and not order_id:
        found, stored_id = locate(service, "batch", batch_id, caller)
        page = await service.run(lambda: page_of_work(found, stored_id, limit, after))
    else:
        raise InputError("give either `order_id` or `batch_id`")
    items = [WorkFacts.of(*each, found.name) for each in page.items]
    for each in items if caller.role == "helpdesk" else ():
        each.detail = ""  # What a host remarks may name other users.
    return Listing(items=items, next_cursor=to_cursor(page.cursor))


@router.get("/agents")
@open_to("read")
async def list_agents(request: Request, caller: Admitted) -> Listing[AgentFacts]:
    """Lists the mail hosts whose agents have asked for work."""
    streams = streams_for(service := service_of(request), None, caller)
    return Listing(items=await service.run(lambda: agents_in(streams)), next_cursor=None)


@router.delete("/agents/{host}", status_code=204)
async def forget_host(request: Request, caller: Admitted, host: str) -> None:
    """Forgets the agent of a host that is gone, and drops its work."""
    streams = streams_for(service := service_of(request), None, caller)
    if not await service.run(
        lambda: sum(forget_agent(each, host.lower(), service.settings) for each in streams)
    ):
        raise NotFoundError(f"there is no agent on {host!r}")
