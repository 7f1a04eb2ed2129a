"""Handles the forms that change a batch. Each leads to a page that says what was done."""

from typing import Literal

from fastapi import Response
from msgspec.structs import replace
from pydantic import Field

from mailflock.console.context import SignedIn
from mailflock.console.forms import form_of
from mailflock.console.guard import guarded_router
from mailflock.engine.member import Action
from mailflock.engine.pin import Verdict
from mailflock.features.audit.trail import Author
from mailflock.features.corrections.corrections import confirm, withdraw
from mailflock.features.verdicts import verdicts
from mailflock.features.verdicts.terms import with_choices
from mailflock.server.web.json_body import Noted
from mailflock.server.web.locating import stream_for
from mailflock.server.web.schemas.corrections import Merge
from mailflock.settings.quantities import Lifetime
from mailflock.store.queries import batch_named

router = guarded_router()

KEEP = "keep"


class VerdictForm(Noted):
    action: Action
    expires_in: Literal["keep"] | Lifetime | None = None
    streams: list[str] = Field([])
    ignored_marks: list[str] = Field([], max_length=100)
    whole_template: bool = False
    recall: bool = False

    def verdict(self, standing: Verdict | None, author: Author, now: float) -> Verdict:
        if isinstance(self.expires_in, str):
            return replace(
                verdicts.new_verdict(self.action, author, None, now), expires=standing and standing.expires
            )
        return verdicts.new_verdict(self.action, author, self.expires_in, now)


@router.post("/batches/{named}/verdict")
async def give_verdict(context: SignedIn, named: str) -> Response:
    batch_id, form = context.stored_id("batch", named), await form_of(context.request, VerdictForm)
    author = context.author(form.note)
    chosen = [stream_for(context.service, name, context.caller) for name in form.streams]

    def give() -> None:
        loaded = batch_named(context.stream, batch_id)
        verdict = form.verdict(loaded.verdict, author, context.stream.now)
        verdict = with_choices(
            verdict, loaded, context.stream, form.whole_template, form.ignored_marks, form.recall
        )
        context.campaign(batch_id).give(verdict, author, chosen)

    await context.run(give)
    return context.to_batch(batch_id, author)


@router.post("/batches/{named}/lift")
async def lift_verdict(context: SignedIn, named: str) -> Response:
    batch_id, author = context.stored_id("batch", named), context.author("")
    await context.run(lambda: context.campaign(batch_id).lift(author))
    return context.to_batch(batch_id, author)


@router.post("/batches/{named}/undo")
async def undo_verdict(context: SignedIn, named: str) -> Response:
    batch_id, author = context.stored_id("batch", named), context.author("")
    await context.run(lambda: context.campaign(batch_id).undo(author))
    return context.to_batch(batch_id, author)


@router.post("/batches/{named}/confirm")
async def confirm_batch(context: SignedIn, named: str) -> Response:
    batch_id, author = context.stored_id("batch", named), context.author("")
    await context.run(lambda: confirm(context.stream, batch_id, author))
    return context.to_batch(batch_id, author)


@router.post("/batches/{named}/merge")
async def merge_batch(context: SignedIn, named: str) -> Response:
    form = await form_of(context.request, Merge)
    source_id, target_id = context.stored_id("batch", named), context.stored_id("batch", form.into)
    author = context.author(form.note)
    keeps_source = form.keep_verdict == "merged"
    await context.run(lambda: context.campaign(source_id).merge(target_id, author, keeps_source=keeps_source))
    return context.to_batch(target_id, author)


@router.post("/corrections/{named}/withdraw")
async def withdraw_correction(context: SignedIn, named: str) -> Response:
    key = context.stored_id("correction", named)
    return await context.take_off(
        "/model", "withdrawn", lambda: withdraw(context.stream, key, context.author(""))
    )
