"""Routes that show batches."""

from typing import Annotated

from fastapi import APIRouter, Query, Request

from mailflock.server.api.parameters import During
from mailflock.server.web.access import Admitted, open_to
from mailflock.server.web.locating import load_batch, service_of, stream_for
from mailflock.server.web.schemas.facts import (
    BatchFacts,
    Cursor,
    Limit,
    Listing,
    MailFacts,
    from_cursor,
    to_cursor,
)
from mailflock.settings import DEFAULT_STREAM
from mailflock.store import queries
from mailflock.store.sort_keys import MIN_LISTED_SIZE, Sort

router = APIRouter(prefix="/v1/batches", tags=["batches"])


@router.get("")
@open_to("read")
async def list_batches(
    request: Request,
    caller: Admitted,
    period: During,
    stream: str = DEFAULT_STREAM,
    sort: Annotated[Sort, Query(description="By `size`, `rate` or `last_seen`, highest first.")] = "size",
    min_size: Annotated[int, Query(ge=MIN_LISTED_SIZE, le=2**53)] = MIN_LISTED_SIZE,
    subject: Annotated[str, Query(description="Part of an exemplar's subject.")] = "",
    sender: Annotated[str, Query(description="Part of an exemplar's From or envelope sender.")] = "",
    limit: Limit = 50,
    cursor: Cursor = None,
) -> Listing[BatchFacts]:
    """Batches of two or more mails. With a filter, a page may be short and still not be the last."""
    service = service_of(request)
    listed = stream_for(service, stream, caller)
    wanted = queries.BatchFilter(min_size, subject, sender, *period)
    page = await service.run(lambda: queries.list_batches(listed, sort, wanted, limit, from_cursor(cursor)))
    items = [BatchFacts.of(each, stream) for each in page.items]
    return Listing(items=items, next_cursor=to_cursor(page.cursor))


@router.get("/{batch_id}")
@open_to("helpdesk", "read")
async def get_batch(request: Request, caller: Admitted, batch_id: str) -> BatchFacts:
    """Returns any batch, also one of a single mail."""
    stream, loaded = await load_batch(service_of(request), batch_id, caller)
    return BatchFacts.of(loaded, stream.name)


@router.get("/{batch_id}/mails")
@open_to("helpdesk", "read")
async def list_members(
    request: Request, caller: Admitted, batch_id: str, limit: Limit = 50, cursor: Cursor = None
) -> Listing[MailFacts]:
    """Lists the members that the window still holds, in order of arrival."""
    service = service_of(request)
    stream, loaded = await load_batch(service, batch_id, caller)
    page = await service.run(lambda: queries.list_members(stream, loaded, limit, from_cursor(cursor)))
    items = [MailFacts.of(each, stream.name) for each in page.items]
    return Listing(items=items, next_cursor=to_cursor(page.cursor))
