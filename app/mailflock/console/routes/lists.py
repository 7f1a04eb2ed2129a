"""Shows the overview, and the pages that list batches, verdicts, alerts and corrections."""

from typing import Any

from fastapi import Response

from mailflock.console.context import SignedIn
from mailflock.console.guard import guarded_router
from mailflock.console.period import When
from mailflock.console.traffic import traffic_in
from mailflock.engine.batch import LoadedBatch
from mailflock.features.accounts.verdicts import judged_accounts
from mailflock.features.alerts.alerts import standing_alerts
from mailflock.features.corrections.corrections import CORRECTIONS
from mailflock.features.search.lists import alerts_during, trail_during, verdicts_during
from mailflock.server.web.access import open_to
from mailflock.server.web.schemas.facts import Cursor, from_cursor
from mailflock.store.queries import BatchFilter, find_batch, list_batches
from mailflock.store.sort_keys import Sort
from mailflock.store.stream import Stream

router = guarded_router()

_ROWS, _TOP, _LATEST_BATCHES = 50, 7, 100
# Any newsletter gets a few careless reports.
_SUSPECT_SHARE = 0.02
# In mails a minute. Any less would show as 0.0.
_LEAST_RATE = 0.05


@router.get("/")
@open_to("read")
async def overview(context: SignedIn) -> Response:
    def facts() -> dict[str, Any]:
        window, now = context.stream.window, context.stream.now
        fastest = list_batches(context.stream, "growth", BatchFilter(), _TOP, None).items
        alerts = [each for each in standing_alerts(context.streams, _ROWS, None).items if each.is_open]
        return {
            "traffic": traffic_in(window, now),
            "largest": list_batches(context.stream, "size", BatchFilter(), _TOP, None).items,
            "fastest": fastest,
            "growing": [each for each in fastest if each.batch.rate(now) >= _LEAST_RATE],
            "alerts": alerts[:_TOP],
            "suspects": _suspects(context.streams, {each.alert.batch_id for each in alerts}),
            "address": str(context.request.base_url),
        }

    return await context.page("overview", facts)


def _suspects(streams: list[Stream], alerted: set[bytes]) -> list[tuple[str, LoadedBatch]]:
    """Returns those of the latest batches with evidence against them that nobody has judged."""
    found = [
        (stream.name, each)
        for stream in streams
        for each in list_batches(stream, "time", BatchFilter(), _LATEST_BATCHES, None).items
        if each.batch.evidence.against > max(1, _SUSPECT_SHARE * each.batch.size)
        and not (each.verdict or each.batch.is_overruled or each.batch.id in alerted)
    ]
    return sorted(found, key=lambda each: -each[1].batch.evidence.against)[:_TOP]


@router.get("/batches")
@open_to("read")
async def batches(context: SignedIn, when: When, sort: Sort = "size", cursor: Cursor = None) -> Response:
    def facts() -> dict[str, Any]:
        wanted = BatchFilter(since=when.period.since, until=when.period.until)
        page = list_batches(context.stream, sort, wanted, _ROWS, from_cursor(cursor))
        return {"sort": sort, "when": when.query, "page": page}

    return await context.page("batches", facts)


@router.get("/verdicts")
@open_to("read")
async def verdicts(context: SignedIn, when: When, cursor: Cursor = None) -> Response:
    def facts() -> dict[str, Any]:
        accounts = judged_accounts([context.stream])
        return {
            "when": when.query,
            "page": verdicts_during(context.stream, when.period, _ROWS, from_cursor(cursor)),
            "accounts": [each for each, _ in accounts if when.period.has(each.verdict.time)],
        }

    return await context.page("verdicts", facts)


@router.get("/audit")
@open_to("read")
async def audit_trail(context: SignedIn, when: When, cursor: Cursor = None) -> Response:
    def facts() -> dict[str, Any]:
        page = trail_during(context.stream, None, when.period, _ROWS, from_cursor(cursor))
        ids = {each for entry in page.items for each in (entry.batch_id, entry.other_batch_id) if each}
        return {
            "page": page,
            "when": when.query,
            "subjects": {each: found.subject for each in ids if (found := find_batch(context.stream, each))},
        }

    return await context.page("audit", facts)


@router.get("/alerts")
@open_to("read")
async def alerts(context: SignedIn, when: When, cursor: Cursor = None) -> Response:
    def facts() -> dict[str, Any]:
        return {
            "when": when.query,
            "page": alerts_during(context.streams, when.period, _ROWS, from_cursor(cursor)),
        }

    return await context.page("alerts", facts)


@router.get("/model")
@open_to("read")
async def model(context: SignedIn, cursor: Cursor = None) -> Response:
    def facts() -> dict[str, Any]:
        detector = context.service.detector
        detector.refresh_model()
        page = CORRECTIONS.page(context.stream, b"", _ROWS, from_cursor(cursor), descending=True)
        return {
            "model": detector.model,
            "model_name": detector.model_name,
            "in_use": detector.in_use,
            "page": page,
            "sees_all": context.caller.streams is None,
        }

    return await context.page("model", facts)
