"""The overview, and the pages that list batches, verdicts, alerts and corrections."""

import time
from typing import Any

from fastapi import Response

from mailflock.api.answers import Cursor, from_cursor
from mailflock.console.guard import guarded_router
from mailflock.console.traffic import traffic_in
from mailflock.console.visit import Visiting
from mailflock.corrections.kept import CORRECTIONS
from mailflock.policy import audit
from mailflock.policy.alerts import latest_alerts
from mailflock.policy.verdicts import with_verdicts
from mailflock.window.orders import Sort
from mailflock.window.queries import BatchFilter, list_batches

router = guarded_router()

_ROWS, _TOP, _TOP_ALERTS = 50, 7, 3
_ALERT_SECONDS = 86400
# In mails a minute. Any less would show as 0.0.
_LEAST_RATE = 0.05


@router.get("/")
async def overview(visit: Visiting) -> Response:
    def facts() -> dict[str, Any]:
        window, now = visit.stream.window, time.time()
        fastest = list_batches(window, "growth", BatchFilter(), _TOP, None).items
        alerts = latest_alerts(visit.streams, _TOP_ALERTS, None).items
        return {
            "traffic": traffic_in(window, now),
            "largest": list_batches(window, "size", BatchFilter(), _TOP, None).items,
            "fastest": fastest,
            "growing": [each for each in fastest if each.batch.rate(now) >= _LEAST_RATE],
            "alerts": [each for each in alerts if each[1].time > now - _ALERT_SECONDS],
            "address": str(visit.request.base_url),
        }

    return await visit.page("overview", facts)


@router.get("/batches")
async def batches(visit: Visiting, sort: Sort = "size", cursor: Cursor = None) -> Response:
    window, after = visit.stream.window, from_cursor(cursor)
    return await visit.page(
        "batches", lambda: {"sort": sort, "page": list_batches(window, sort, BatchFilter(), _ROWS, after)}
    )


@router.get("/verdicts")
async def verdicts(visit: Visiting, cursor: Cursor = None) -> Response:
    return await visit.page(
        "verdicts", lambda: {"page": with_verdicts(visit.stream, _ROWS, from_cursor(cursor))}
    )


@router.get("/audit")
async def audit_trail(visit: Visiting, cursor: Cursor = None) -> Response:
    def facts() -> dict[str, Any]:
        page = audit.trail(visit.stream.window, None, _ROWS, from_cursor(cursor))
        ids = {each for entry in page.items for each in (entry.batch_id, entry.other_batch_id) if each}
        return {
            "page": page,
            "subjects": {each.batch.id: each.subject for each in visit.stream.batches(list(ids))},
        }

    return await visit.page("audit", facts)


@router.get("/alerts")
async def alerts(visit: Visiting, cursor: Cursor = None) -> Response:
    return await visit.page(
        "alerts", lambda: {"page": latest_alerts(visit.streams, _ROWS, from_cursor(cursor))}
    )


@router.get("/model")
async def model(visit: Visiting, cursor: Cursor = None) -> Response:
    def facts() -> dict[str, Any]:
        detector = visit.service.detector
        detector.refresh_model()
        page = CORRECTIONS.page(visit.stream.window, b"", _ROWS, from_cursor(cursor), descending=True)
        return {
            "model": detector.model,
            "model_name": detector.model_name,
            "in_use": detector.in_use,
            "page": page,
        }

    return await visit.page("model", facts)
