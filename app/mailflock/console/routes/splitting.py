"""Shows what a split would do, as it cannot be undone, and then makes it."""

from typing import Any

from fastapi import Response

from mailflock.console.context import Context, SignedIn
from mailflock.console.forms import form_of
from mailflock.console.guard import guarded_router
from mailflock.errors import InputError
from mailflock.features.audit.trail import Author
from mailflock.features.corrections.split_preview import outlook_of
from mailflock.features.corrections.splitting import MAX_SPLIT, Wanted
from mailflock.server.web.json_body import Noted
from mailflock.store.queries import batch_named

router = guarded_router()


class _Ticked(Noted):
    mail: list[str] = []  # noqa: RUF012
    with_like: bool = False


@router.post("/batches/{named}/split/preview")
async def preview_split(context: SignedIn, named: str) -> Response:
    form = await form_of(context.request, _Ticked)
    wanted, service = _wanted(context, named, form), context.service

    def facts() -> dict[str, Any]:
        state = batch_named(context.stream, wanted.batch_id).batch.state
        outlook = outlook_of(
            context.stream, wanted, Author(""), service.detector.model, service.settings.margin
        )
        like = context.stream.mails([context.stored_id("mail", each) for each in outlook.like])
        return {"batch_id": wanted.batch_id, "form": form, "outlook": outlook, "like": like, "state": state}

    return await context.page("split", facts)


@router.post("/batches/{named}/split")
async def split_batch(context: SignedIn, named: str) -> Response:
    form = await form_of(context.request, _Ticked)
    wanted, author = _wanted(context, named, form), context.author(form.note)
    campaign = context.campaign(wanted.batch_id)
    entry = await context.run(lambda: campaign.split(wanted, author, context.service.settings.rules))
    return context.to_batch(entry.other_batch_id, author)


def _wanted(context: Context, named: str, form: _Ticked) -> Wanted:
    mail_ids = [context.stored_id("mail", each) for each in dict.fromkeys(form.mail)]
    if not 0 < len(mail_ids) <= MAX_SPLIT:
        raise InputError(f"tick the mails to split out: at least one, and at most {MAX_SPLIT} at a time")
    return Wanted(context.stored_id("batch", named), mail_ids, form.with_like)
