"""Shows a batch's page, and the page on which it is merged into another."""

from collections.abc import Sequence
from typing import Annotated, Any

from fastapi import Query, Response

from mailflock.console.context import Context, SignedIn, redirect_to
from mailflock.console.guard import guarded_router
from mailflock.console.nearest import nearest_batches
from mailflock.console.routes.acting import KEEP
from mailflock.console.routes.search import batches_in
from mailflock.console.sample import sample_of_batch
from mailflock.engine.batch import LoadedBatch
from mailflock.engine.ids import public_id
from mailflock.engine.member import HOLDING_BACK, Action, Member
from mailflock.engine.pin import Verdict
from mailflock.errors import InputError
from mailflock.features.audit.trail import trail
from mailflock.features.corrections.merging import merge_warning, verdict_after
from mailflock.features.evidence.reports import REPORTS
from mailflock.features.explanations.template import template_of
from mailflock.features.incidents.held_mail import HELD
from mailflock.features.incidents.recall import count_recalled
from mailflock.features.search.searching import Search, search, wanted_in
from mailflock.features.verdicts.doubts import doubts_about
from mailflock.features.verdicts.preview import reach_of, standing_terms
from mailflock.features.verdicts.terms import with_choices
from mailflock.features.verdicts.undoing import last_step
from mailflock.features.verdicts.verdicts import new_verdict
from mailflock.server.web.access import open_to
from mailflock.server.web.json_body import Note
from mailflock.server.web.schemas.facts import Cursor, from_cursor
from mailflock.store.queries import BatchFilter, batch_named, find_batch, list_batches
from mailflock.store.tables import Page

router = guarded_router()

_MEMBERS, _AUDIT_ENTRIES, _CHOICES, _REPORTS = 20, 20, 15, 5
_NOTICE_SECONDS = 300


@router.get("/batches/{named}")
@open_to("helpdesk", "read")
async def batch(
    context: SignedIn,
    named: str,
    q: str = "",
    cursor: Cursor = None,
    done: str = "",
    was: str = "",
    action: Action | None = None,
    expires_in: str | None = None,
    note: Note = "",
    streams: Annotated[list[str] | None, Query()] = None,
    ignored_marks: Annotated[list[str] | None, Query()] = None,
    whole_template: bool = False,
    recall: bool = False,
) -> Response:
    """Shows a batch. With `action`, it previews that verdict. `q` and `cursor` choose among its mails."""
    stream, model = context.stream, context.service.detector.model
    stored_id = context.stored_id("batch", named)
    loaded = await context.run(lambda: batch_named(stream, stored_id))
    if loaded.batch.id != stored_id:
        path = f"/batches/{public_id(stream.name, loaded.batch.id)}"
        return redirect_to(context.request, path, was=stored_id, done=done)

    def facts() -> dict[str, Any]:
        reach = None
        if action:
            verdict = new_verdict(action, context.author(note), None, loaded.now)
            verdict = with_choices(verdict, loaded, stream, whole_template, ignored_marks or ())
            reach = reach_of(verdict, loaded, stream, model, context.service.settings.margin)
        entries = trail(stream, loaded.ids, _AUDIT_ENTRIES, None)
        # A notice is true only while its change is the last that a person made.
        requested = next((each for each in entries.items if each.request), None)
        is_news = (
            requested and requested.request.hex() == done and requested.time > loaded.now - _NOTICE_SECONDS
        )
        happened = requested if is_news else None
        others = context.campaign(stored_id).others()
        covered = list(dict.fromkeys(each.name for each, _ in others if each is not stream))
        draft: dict[str, Any] = {
            "action": action,
            "expires_in": expires_in,
            "note": note,
            "streams": streams or [],
            "whole_template": whole_template,
            "recall": recall,
        }
        sample = sample_of_batch(stream.window, loaded)
        return {
            "loaded": loaded,
            "stopped_by": loaded.holds_back,
            "happened": happened,
            "done": done,
            "step": last_step(stream, loaded),
            "was_merged": was in map(bytes.hex, loaded.ids[1:]),
            "split_from": find_batch(stream, happened.batch_id)
            if happened and happened.event == "split"
            else None,
            "sample": sample,
            "doubts": _doubts_about_a_rules_verdict(loaded, sample.members),
            "template": template_of(loaded, stream),
            "nearest": nearest_batches(loaded, stream, model),
            "trail": entries,
            "members": search(
                [stream], Search(q, batch=loaded), _MEMBERS, from_cursor(cursor), counts=bool(q)
            ),
            "member_filter": q,
            "reports": [each for _, each in REPORTS.page(stream, stored_id, _REPORTS, None).items],
            "has_held": any(HELD.page(stream, each, 1, None).items for each in loaded.ids),
            "recalled": count_recalled(stream, loaded.ids),
            "covered": covered,
            "related": [(each.name, other) for each, other in context.campaign(stored_id).related()],
            "draft": draft if action else _draft_from(loaded.verdict, covered),
            "reach": reach,
            "terms": standing_terms(loaded, stream) if loaded.verdict else None,
        }

    return await context.page("batch", facts)


def _doubts_about_a_rules_verdict(loaded: LoadedBatch, mails: Sequence[Member]) -> list[str]:
    """Returns the warnings that a preview would have given, as nobody saw one."""
    if not (loaded.holds_back and loaded.verdict and loaded.verdict.rule):
        return []
    stopped = (each for each in mails if each.action in HOLDING_BACK)
    return doubts_about(list({each.id: each for each in (*loaded.pinned, *stopped)}.values()))


def _draft_from(verdict: Verdict | None, covered: list[str]) -> dict[str, Any]:
    """Returns the form's values for the standing verdict, but without a rule's note and expiry."""
    own = verdict if verdict and not verdict.rule else None
    expiry = KEEP if own and own.expires else ""
    return {
        "action": verdict and verdict.action,
        "expires_in": expiry,
        "note": own.note if own else "",
        "streams": covered,
        "whole_template": bool(verdict and verdict.whole_template and verdict.judged),
        "recall": bool(verdict and verdict.recall),
    }


@router.get("/batches/{named}/merge")
async def choose_merge(
    context: SignedIn, named: str, into: str = "", q: str = "", cursor: Cursor = None
) -> Response:
    """Offers batches to merge with, and then shows both side by side, as a merge cannot be undone."""
    stream, model = context.stream, context.service.detector.model
    loaded = await context.run(lambda: batch_named(stream, context.stored_id("batch", named)))
    if into:
        return await context.page("merge", lambda: _merge_facts(context, loaded, into))

    def facts() -> dict[str, Any]:
        if wanted_in(q):
            choices = [
                each for _, each, _ in batches_in(search([stream], Search(q), 1, None), context, _CHOICES)
            ]
            page = Page(choices, None)
        else:
            page = list_batches(stream, "size", BatchFilter(), _CHOICES, from_cursor(cursor))
        return {
            "loaded": loaded,
            "wanted": q,
            "nearest": [] if q else nearest_batches(loaded, stream, model),
            "choices": [each for each in page.items if each.batch.id != loaded.batch.id],
            "cursor": page.cursor,
        }

    return await context.page("merge_choice", facts)


def _merge_facts(context: Context, source: LoadedBatch, into: str) -> dict[str, Any]:
    target = batch_named(context.stream, context.stored_id("batch", into))
    if target.batch.id == source.batch.id:
        raise InputError("these are the same batch already")
    templates = [template_of(each, context.stream) for each in (source, target)]
    verdicts = {"after": verdict_after(source, target), "warning": merge_warning(source, target)}
    return {"source": source, "target": target, "templates": templates, **verdicts}
