"""Lists users' reports."""

from typing import Any

from fastapi import Response

from mailflock.console.context import SignedIn
from mailflock.console.guard import guarded_router
from mailflock.features.evidence.listing import list_reports
from mailflock.server.web.access import open_to
from mailflock.server.web.schemas.facts import Cursor, from_cursor
from mailflock.store.queries import batch_named

router = guarded_router()

_ROWS = 50


@router.get("/reports")
@open_to("read")
async def reports(context: SignedIn, batch: str = "", cursor: Cursor = None) -> Response:
    def facts() -> dict[str, Any]:
        loaded = batch_named(context.stream, context.stored_id("batch", batch)) if batch else None
        page = list_reports(context.stream, loaded.batch.id if loaded else None, _ROWS, from_cursor(cursor))
        return {"page": page, "loaded": loaded, "batch": batch}

    return await context.page("reports", facts)
