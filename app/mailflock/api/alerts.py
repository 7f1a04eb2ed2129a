"""The route that lists alerts."""

from fastapi import APIRouter, Request

from mailflock.api.parameters import AnyStream
from mailflock.service.alert_facts import AlertFacts
from mailflock.web.access import Admin
from mailflock.web.locating import service_of, streams_for
from mailflock.web.schemas.facts import Cursor, Limit, Listing, from_cursor, to_cursor
from mailflock.window.records.alerting.alerts import latest_alerts

router = APIRouter(prefix="/v1/alerts", tags=["alerts"])


@router.get("")
async def list_alerts(
    request: Request,
    caller: Admin,
    stream: AnyStream = None,
    limit: Limit = 50,
    cursor: Cursor = None,
) -> Listing[AlertFacts]:
    """Senders with too many recipients, and verdicts that rules gave; the latest first."""
    service = service_of(request)
    streams = streams_for(service, stream, caller)
    page = await service.run(lambda: latest_alerts(streams, limit, from_cursor(cursor)))
    return Listing(items=[AlertFacts.of(*each) for each in page.items], next_cursor=to_cursor(page.cursor))
