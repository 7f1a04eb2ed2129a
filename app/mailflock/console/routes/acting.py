"""The forms that change something. Each leads to a page that says what was done."""

from fastapi import Response
from fastapi.responses import RedirectResponse

from mailflock.api.corrections import Merge
from mailflock.api.json_bodies import Noted
from mailflock.api.verdicts import WantedVerdict
from mailflock.console.forms import form_of
from mailflock.console.guard import guarded_router
from mailflock.console.visit import Visiting
from mailflock.corrections.confirming import confirm
from mailflock.corrections.kept import withdraw
from mailflock.corrections.merging import merge
from mailflock.corrections.splitting import MAX_SPLIT, split
from mailflock.errors import InputError
from mailflock.policy import verdicts

router = guarded_router()


class _Ticked(Noted):
    mail: list[str] = []  # noqa: RUF012


@router.post("/batches/{named}/verdict")
async def give_verdict(visit: Visiting, named: str) -> Response:
    batch_id, form = visit.stored_id("batch", named), await form_of(visit.request, WantedVerdict)
    author = visit.author(form.note)
    verdict = verdicts.new_verdict(form.action, author, form.expires_in)
    await visit.run(lambda: verdicts.give(visit.stream, batch_id, verdict, author))
    return visit.to_batch(batch_id, "set")


@router.post("/batches/{named}/lift")
async def lift_verdict(visit: Visiting, named: str) -> Response:
    batch_id = visit.stored_id("batch", named)
    await visit.run(lambda: verdicts.lift(visit.stream, batch_id, visit.author("")))
    return visit.to_batch(batch_id, "lifted")


@router.post("/batches/{named}/undo")
async def undo_verdict(visit: Visiting, named: str) -> Response:
    batch_id = visit.stored_id("batch", named)
    await visit.run(lambda: verdicts.undo(visit.stream, batch_id, visit.author("")))
    return visit.to_batch(batch_id, "undone")


@router.post("/batches/{named}/confirm")
async def confirm_batch(visit: Visiting, named: str) -> Response:
    batch_id = visit.stored_id("batch", named)
    await visit.run(lambda: confirm(visit.stream, batch_id, visit.author("")))
    return visit.to_batch(batch_id, "confirmed")


@router.post("/batches/{named}/merge")
async def merge_batch(visit: Visiting, named: str) -> Response:
    form = await form_of(visit.request, Merge)
    source_id, target_id = visit.stored_id("batch", named), visit.stored_id("batch", form.into)
    await visit.run(lambda: merge(visit.stream, source_id, target_id, visit.author(form.note)))
    return visit.to_batch(target_id, "merged")


@router.post("/batches/{named}/split")
async def split_batch(visit: Visiting, named: str) -> Response:
    batch_id, form = visit.stored_id("batch", named), await form_of(visit.request, _Ticked)
    mail_ids = [visit.stored_id("mail", each) for each in dict.fromkeys(form.mail)]
    if not 0 < len(mail_ids) <= MAX_SPLIT:
        raise InputError(f"tick the mails to split out: at least one, and at most {MAX_SPLIT} at a time")
    _, made_id = await visit.run(lambda: split(visit.stream, batch_id, mail_ids, visit.author(form.note)))
    return visit.to_batch(made_id, "split")


@router.post("/corrections/{named}/withdraw")
async def withdraw_correction(visit: Visiting, named: str) -> Response:
    key = visit.stored_id("correction", named)
    await visit.run(lambda: withdraw(visit.stream, key, visit.author("")))
    return RedirectResponse(f"/model?stream={visit.stream.name}", 303)
