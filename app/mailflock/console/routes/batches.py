"""A batch's page, and the page on which it is merged into another."""

from typing import Any

from fastapi import Response

from mailflock.console.context import Context, SignedIn
from mailflock.console.guard import guarded_router
from mailflock.console.neighbours import neighbours_of
from mailflock.console.routes.search import Typed
from mailflock.console.sample import sample_of_batch
from mailflock.console.searching import wanted_in
from mailflock.errors import InputError
from mailflock.operations.explaining.template import template_of
from mailflock.operations.preview import reach_of
from mailflock.operations.verdicts import new_verdict
from mailflock.web.json_body import Note
from mailflock.web.schemas.facts import Cursor, from_cursor
from mailflock.window import sort_keys
from mailflock.window.batch import LoadedBatch
from mailflock.window.ids import split_id
from mailflock.window.member import Action
from mailflock.window.queries import BatchFilter, list_batches, list_members, search_mails
from mailflock.window.records import audit
from mailflock.window.records.aliases import batch_named, find_batch

router = guarded_router()

_MEMBERS, _AUDIT_ENTRIES, _CHOICES = 20, 20, 15


@router.get("/batches/{named}")
async def batch(
    context: SignedIn,
    named: str,
    q: Typed = "",
    cursor: Cursor = None,
    done: str = "",
    action: Action | None = None,
    expires_in: str = "",
    note: Note = "",
) -> Response:
    """With `action`, it previews that verdict. `q` and `cursor` are for the members."""
    stream, model, stored_id = (
        context.stream,
        context.service.detector.model,
        context.stored_id("batch", named),
    )
    loaded = await context.run(lambda: batch_named(stream, stored_id))
    if loaded.batch.id != stored_id:
        return context.to_batch(loaded.batch.id, "alias")

    def facts() -> dict[str, Any]:
        window, after, reach = stream.window, from_cursor(cursor), None
        if action:
            verdict = new_verdict(action, context.author(note), None)
            reach = reach_of(verdict, loaded, stream, model, context.service.settings.margin)
        if text := wanted_in(q):
            members = search_mails(window, sort_keys.members_of(stored_id), text, _MEMBERS, after)
        else:
            members = list_members(window, loaded, _MEMBERS, after, descending=True)
        trail = audit.trail(window, stored_id, _AUDIT_ENTRIES, None)
        is_split = done == "split" and trail.items and trail.items[0].event == "split"
        source = find_batch(stream, trail.items[0].batch_id) if is_split else None
        return {
            "loaded": loaded,
            "stopped_by": loaded.holds_back,
            "split_from": source,
            "freed_from": source and source.holds_back,
            "sample": sample_of_batch(window, loaded),
            "template": template_of(loaded, window),
            "neighbours": neighbours_of(loaded, stream, model),
            "trail": trail,
            "members": members,
            "member_filter": q,
            "done": done,
            "draft": {"action": action, "expires_in": expires_in, "note": note},
            "reach": reach,
        }

    return await context.page("batch", facts)


@router.get("/batches/{named}/merge")
async def choose_merge(
    context: SignedIn, named: str, into: str = "", q: Typed = "", cursor: Cursor = None
) -> Response:
    """First the choice of the other batch. Then both side by side, as a merge cannot be undone."""
    stream, model = context.stream, context.service.detector.model
    loaded = await context.run(lambda: batch_named(stream, context.stored_id("batch", named)))
    if into:
        return await context.page("merge", lambda: _both(context, loaded, into))

    def facts() -> dict[str, Any]:
        text = wanted_in(q)
        page = list_batches(stream, "size", BatchFilter(text=text), _CHOICES, from_cursor(cursor))
        by_id = find_batch(stream, parts[1]) if (parts := split_id(text)) else None
        return {
            "loaded": loaded,
            "wanted": q,
            "neighbours": [] if text else neighbours_of(loaded, stream, model),
            "choices": [
                each for each in ([by_id] if by_id else page.items) if each.batch.id != loaded.batch.id
            ],
            "cursor": None if by_id else page.cursor,
        }

    return await context.page("merge_choice", facts)


def _both(context: Context, source: LoadedBatch, into: str) -> dict[str, Any]:
    target = batch_named(context.stream, context.stored_id("batch", into))
    if target.batch.id == source.batch.id:
        raise InputError("these are the same batch already")
    templates = [template_of(each, context.stream.window) for each in (source, target)]
    return {"source": source, "target": target, "templates": templates}
