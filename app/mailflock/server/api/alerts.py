"""Routes for alerts."""

from fastapi import APIRouter, Request

from mailflock.features.alerts.alerts import dismiss
from mailflock.features.search.lists import alerts_during
from mailflock.server.alert_facts import AlertFacts
from mailflock.server.api.parameters import AnyStream, During
from mailflock.server.web.access import Admitted, open_to
from mailflock.server.web.json_body import Note
from mailflock.server.web.locating import author_of, locate, service_of, streams_for
from mailflock.server.web.schemas.facts import Cursor, Limit, Listing, from_cursor, to_cursor

router = APIRouter(prefix="/v1/alerts", tags=["alerts"])


@router.get("")
@open_to("read")
async def list_alerts(
    request: Request,
    caller: Admitted,
    period: During,
    stream: AnyStream = None,
    limit: Limit = 50,
    cursor: Cursor = None,
) -> Listing[AlertFacts]:
    """Lists the alerts, the latest first."""
    service = service_of(request)
    streams = streams_for(service, stream, caller)
    page = await service.run(lambda: alerts_during(streams, period, limit, from_cursor(cursor)))
    return Listing(items=list(map(AlertFacts.of, page.items)), next_cursor=to_cursor(page.cursor))


@router.post("/{alert_id}/dismiss", status_code=204)
async def dismiss_alert(request: Request, caller: Admitted, alert_id: str, note: Note = "") -> None:
    """Says that it needs no more attention."""
    stream, key = locate(service_of(request), "alert", alert_id, caller)
    await service_of(request).run(lambda: dismiss(stream, key, author_of(request, caller, note)))
