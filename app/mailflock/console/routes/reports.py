"""Lists users' reports."""

from typing import Any

from fastapi import Response

from mailflock.console.context import SignedIn
from mailflock.console.guard import guarded_router
from mailflock.console.period import When
from mailflock.features.search.lists import reports_during
from mailflock.server.web.access import open_to
from mailflock.server.web.schemas.facts import Cursor, from_cursor
from mailflock.store.queries import batch_named

router = guarded_router()

_ROWS = 50


@router.get("/reports")
@open_to("read")
async def reports(context: SignedIn, when: When, batch: str = "", cursor: Cursor = None) -> Response:
    def facts() -> dict[str, Any]:
        loaded = batch_named(context.stream, context.stored_id("batch", batch)) if batch else None
        batch_id = loaded.batch.id if loaded else None
        page = reports_during(context.stream, batch_id, when.period, _ROWS, from_cursor(cursor))
        return {"page": page, "loaded": loaded, "batch": batch, "when": when.query}

    return await context.page("reports", facts)
