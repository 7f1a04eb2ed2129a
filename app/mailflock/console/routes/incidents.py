"""Shows who got a batch, what is held, and the report, with the commands for Postfix and Dovecot."""

from typing import Any

from fastapi import Response

from mailflock.console.context import SignedIn
from mailflock.console.guard import guarded_router
from mailflock.engine.ids import public_id
from mailflock.features.incidents.freeing import why_held_stays
from mailflock.features.incidents.held_mail import still_held
from mailflock.features.incidents.incident import fates_of, incident_of
from mailflock.features.incidents.recall import recallable, recalled_in
from mailflock.server.web.access import open_to
from mailflock.server.web.schemas.facts import Cursor, from_cursor
from mailflock.server.web.schemas.incidents import HeldMail, IncidentReport
from mailflock.store.queries import batch_named, find_batch, list_members

router = guarded_router()

_ROWS = 50


@router.get("/batches/{named}/recipients")
@open_to("read")
async def recipients(context: SignedIn, named: str, cursor: Cursor = None) -> Response:
    def facts() -> dict[str, Any]:
        stream, service = context.stream, context.service
        loaded = batch_named(stream, context.stored_id("batch", named))
        page = list_members(stream, loaded, _ROWS, from_cursor(cursor))
        may_recall = loaded.holds_back and service.settings.keep_text
        moving = (
            recallable(page.items, loaded, stream, service.detector.model, service.settings.margin)
            if may_recall
            else []
        )
        return {
            "loaded": loaded,
            "rows": list(fates_of(stream, loaded, page.items)),
            "moving": {each.id for each in moving},
            "recalled": len(recalled_in(stream, loaded.batch.id)),
            "cursor": page.cursor,
        }

    return await context.page("recipients", facts)


@router.get("/batches/{named}/incident")
@open_to("read")
async def incident(context: SignedIn, named: str) -> Response:
    def facts() -> dict[str, Any]:
        found = incident_of(context.campaign(context.stored_id("batch", named)))
        return {
            "loaded": found.loaded,
            "trail": found.trail,
            "report": IncidentReport.of(found, context.stream.name),
        }

    return await context.page("incident", facts)


@router.get("/held")
@open_to("helpdesk", "read")
async def held(context: SignedIn, batch: str = "", cursor: Cursor = None) -> Response:
    def facts() -> dict[str, Any]:
        stream, batch_id = context.stream, context.stored_id("batch", batch) if batch else None
        page = still_held(stream, batch_id, _ROWS, from_cursor(cursor))
        stays = why_held_stays(stream, dict(page.items), context.service.detector.model)
        return {
            "batch": public_id(stream.name, batch_id) if batch_id else "",
            "loaded": find_batch(stream, batch_id),
            "rows": [HeldMail.of(key, each, stream.name, stays.get(key)) for key, each in page.items],
            "cursor": page.cursor,
        }

    return await context.page("held", facts)
