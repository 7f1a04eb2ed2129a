"""The overview, and the pages that list batches, verdicts, alerts and corrections."""

import time
from typing import Any

from fastapi import Response

from mailflock.console.context import SignedIn
from mailflock.console.guard import guarded_router
from mailflock.console.traffic import traffic_in
from mailflock.operations.verdicts import with_verdicts
from mailflock.web.schemas.facts import Cursor, from_cursor
from mailflock.window.queries import BatchFilter, list_batches
from mailflock.window.records import audit
from mailflock.window.records.alerting.alerts import latest_alerts
from mailflock.window.records.corrections import CORRECTIONS
from mailflock.window.sort_keys import Sort

router = guarded_router()

_ROWS, _TOP, _TOP_ALERTS = 50, 7, 3
_ALERT_SECONDS = 86400
# In mails a minute. Any less would show as 0.0.
_LEAST_RATE = 0.05


@router.get("/")
async def overview(context: SignedIn) -> Response:
    def facts() -> dict[str, Any]:
        window, now = context.stream.window, time.time()
        fastest = list_batches(context.stream, "growth", BatchFilter(), _TOP, None).items
        alerts = latest_alerts(context.streams, _TOP_ALERTS, None).items
        return {
            "traffic": traffic_in(window, now),
            "largest": list_batches(context.stream, "size", BatchFilter(), _TOP, None).items,
            "fastest": fastest,
            "growing": [each for each in fastest if each.batch.rate(now) >= _LEAST_RATE],
            "alerts": [each for each in alerts if each[1].time > now - _ALERT_SECONDS],
            "address": str(context.request.base_url),
        }

    return await context.page("overview", facts)


@router.get("/batches")
async def batches(context: SignedIn, sort: Sort = "size", cursor: Cursor = None) -> Response:
    after = from_cursor(cursor)
    return await context.page(
        "batches",
        lambda: {"sort": sort, "page": list_batches(context.stream, sort, BatchFilter(), _ROWS, after)},
    )


@router.get("/verdicts")
async def verdicts(context: SignedIn, cursor: Cursor = None) -> Response:
    return await context.page(
        "verdicts", lambda: {"page": with_verdicts(context.stream, _ROWS, from_cursor(cursor))}
    )


@router.get("/audit")
async def audit_trail(context: SignedIn, cursor: Cursor = None) -> Response:
    def facts() -> dict[str, Any]:
        page = audit.trail(context.stream.window, None, _ROWS, from_cursor(cursor))
        ids = {each for entry in page.items for each in (entry.batch_id, entry.other_batch_id) if each}
        return {
            "page": page,
            "subjects": {each.batch.id: each.subject for each in context.stream.batches(list(ids))},
        }

    return await context.page("audit", facts)


@router.get("/alerts")
async def alerts(context: SignedIn, cursor: Cursor = None) -> Response:
    return await context.page(
        "alerts", lambda: {"page": latest_alerts(context.streams, _ROWS, from_cursor(cursor))}
    )


@router.get("/model")
async def model(context: SignedIn, cursor: Cursor = None) -> Response:
    def facts() -> dict[str, Any]:
        detector = context.service.detector
        detector.refresh_model()
        page = CORRECTIONS.page(context.stream.window, b"", _ROWS, from_cursor(cursor), descending=True)
        return {
            "model": detector.model,
            "model_name": detector.model_name,
            "in_use": detector.in_use,
            "page": page,
        }

    return await context.page("model", facts)
