"""Shows who got a batch, what is held, and the report, with the ways to release and recall."""

from collections import Counter
from functools import partial
from typing import Any

from fastapi import Response

from mailflock.console.context import SignedIn
from mailflock.console.guard import guarded_router
from mailflock.console.period import When
from mailflock.engine.ids import ID_BYTES, public_id
from mailflock.features.incidents.agents import agents_of
from mailflock.features.incidents.freeing import why_held_stays, why_recalled_stays
from mailflock.features.incidents.held_mail import count_held, mail_in, still_held
from mailflock.features.incidents.incident import incident_of, receipts_of
from mailflock.features.incidents.recall import recallable, recalled_in
from mailflock.features.incidents.work import work_on
from mailflock.features.verdicts.doubts import doubts_about
from mailflock.server.web.access import open_to
from mailflock.server.web.schemas.facts import Cursor, from_cursor
from mailflock.server.web.schemas.incidents import HeldMail, IncidentReport
from mailflock.store.queries import batch_named, find_batch

router = guarded_router()

_ROWS = 50


@router.get("/batches/{named}/recipients")
@open_to("read")
async def recipients(context: SignedIn, named: str, cursor: Cursor = None) -> Response:
    def facts() -> dict[str, Any]:
        stream, service = context.stream, context.service
        loaded = batch_named(stream, context.stored_id("batch", named))
        page = receipts_of(stream, loaded, _ROWS, from_cursor(cursor))
        members = list({each.member.id: each.member for each, _ in page.items}.values())
        model, settings = service.detector.model, service.settings
        may_recall = loaded.holds_back and settings.keep_text
        moving = recallable(members, loaded, stream, model, settings.margin) if may_recall else []
        copies = {} if cursor else recalled_in(stream, loaded.batch.id)
        return {
            "loaded": loaded,
            "rows": page.items,
            "moving": {each.id for each in moving},
            "recalled": len(copies),
            "staying": Counter(why_recalled_stays(stream, loaded.batch.id, copies, model).values()),
            "agents": agents_of(stream, "dovecot"),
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
async def held(context: SignedIn, when: When, batch: str = "", cursor: Cursor = None) -> Response:
    def facts() -> dict[str, Any]:
        stream, batch_id = context.stream, context.stored_id("batch", batch) if batch else None
        read = partial(still_held, stream, batch_id, _ROWS)
        page = when.period.sift(read, from_cursor(cursor), lambda each: each[1].time)
        stays = why_held_stays(
            stream, dict(page.items), context.service.detector.model, context.service.streams
        )
        return {
            "batch": public_id(stream.name, batch_id) if batch_id else "",
            "loaded": find_batch(stream, batch_id),
            "total": count_held(stream, batch_id) if batch_id else None,
            "rows": [
                (
                    HeldMail.of(key, each, stream.name, stays.get(key)),
                    list(work_on(stream, [key[:ID_BYTES]], mail_in(key)).values()),
                )
                for key, each in page.items
            ],
            "doubts": doubts_about([each.mail for _, each in page.items if each.mail]) if batch_id else [],
            "when": when.query,
            "agents": agents_of(stream, "postfix"),
            "cursor": page.cursor,
        }

    return await context.page("held", facts)
