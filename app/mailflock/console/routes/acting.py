"""The forms that change something. Each leads to a page that says what was done."""

from fastapi import Response
from fastapi.responses import RedirectResponse

from mailflock.console.context import SignedIn
from mailflock.console.forms import form_of
from mailflock.console.guard import guarded_router
from mailflock.operations import verdicts
from mailflock.operations.corrections import confirm, merge, withdraw
from mailflock.web.schemas.corrections import Merge
from mailflock.web.schemas.verdicts import WantedVerdict

router = guarded_router()


@router.post("/batches/{named}/verdict")
async def give_verdict(context: SignedIn, named: str) -> Response:
    batch_id, form = context.stored_id("batch", named), await form_of(context.request, WantedVerdict)
    author = context.author(form.note)
    verdict = verdicts.new_verdict(form.action, author, form.expires_in)
    await context.run(lambda: context.cover(batch_id).give(verdict, author))
    return context.to_batch(batch_id, "set")


@router.post("/batches/{named}/lift")
async def lift_verdict(context: SignedIn, named: str) -> Response:
    batch_id = context.stored_id("batch", named)
    await context.run(lambda: context.cover(batch_id).lift(context.author("")))
    return context.to_batch(batch_id, "lifted")


@router.post("/batches/{named}/undo")
async def undo_verdict(context: SignedIn, named: str) -> Response:
    batch_id = context.stored_id("batch", named)
    await context.run(lambda: context.cover(batch_id).undo(context.author("")))
    return context.to_batch(batch_id, "undone")


@router.post("/batches/{named}/confirm")
async def confirm_batch(context: SignedIn, named: str) -> Response:
    batch_id = context.stored_id("batch", named)
    await context.run(lambda: confirm(context.stream, batch_id, context.author("")))
    return context.to_batch(batch_id, "confirmed")


@router.post("/batches/{named}/merge")
async def merge_batch(context: SignedIn, named: str) -> Response:
    form = await form_of(context.request, Merge)
    source_id, target_id = context.stored_id("batch", named), context.stored_id("batch", form.into)
    await context.run(lambda: merge(context.stream, source_id, target_id, context.author(form.note)))
    return context.to_batch(target_id, "merged")


@router.post("/corrections/{named}/withdraw")
async def withdraw_correction(context: SignedIn, named: str) -> Response:
    key = context.stored_id("correction", named)
    await context.run(lambda: withdraw(context.stream, key, context.author("")))
    return RedirectResponse(f"/model?stream={context.stream.name}", 303)
