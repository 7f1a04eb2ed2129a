"""The route that lists alerts."""

from typing import Annotated

from fastapi import APIRouter, Query, Request

from mailflock.service.alert_facts import AlertFacts
from mailflock.web.access import Admin
from mailflock.web.locating import service_of, streams_for
from mailflock.web.schemas.facts import Cursor, Limit, Listing, from_cursor, to_cursor
from mailflock.window.records.alerts import latest_alerts

router = APIRouter(prefix="/v1/alerts", tags=["alerts"])


@router.get("")
async def list_alerts(
    request: Request,
    caller: Admin,
    stream: Annotated[str | None, Query(description="If none, every stream that the token is for.")] = None,
    limit: Limit = 50,
    cursor: Cursor = None,
) -> Listing[AlertFacts]:
    """Accounts and client addresses that sent one batch to too many recipients, the latest first."""
    service = service_of(request)
    streams = streams_for(service, stream, caller)
    page = await service.run(lambda: latest_alerts(streams, limit, from_cursor(cursor)))
    return Listing(items=[AlertFacts.of(*each) for each in page.items], next_cursor=to_cursor(page.cursor))
