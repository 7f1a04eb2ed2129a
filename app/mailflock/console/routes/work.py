"""Handles the forms that order work on the mail hosts, and shows that work and the agents that do it."""

from typing import Annotated, Any

from fastapi import Path, Response

from mailflock.console.context import Context, SignedIn, redirect_to
from mailflock.console.forms import form_of
from mailflock.console.guard import guarded_router
from mailflock.engine.ids import ID_BYTES, public_id
from mailflock.errors import InputError
from mailflock.features.incidents.agents import agents_of
from mailflock.features.incidents.ordering import Order
from mailflock.features.incidents.unattended import forget_agent
from mailflock.features.incidents.work import BY_ORDER, WORK, Task, mail_of
from mailflock.server.orders import agents_in, give_order, release_one
from mailflock.server.web.access import open_to
from mailflock.server.web.json_body import Noted
from mailflock.server.web.schemas.facts import Cursor, from_cursor
from mailflock.server.web.schemas.incidents import HELD_ID
from mailflock.server.web.schemas.work import WantedWork

router = guarded_router()

_ROWS = 50


class WorkForm(Noted):
    task: Task
    all_users: bool = False
    sure: bool = False
    """The user has confirmed a deletion, or that mail which may be spam is to go free."""


@router.post("/batches/{named}/work")
async def order_work(context: SignedIn, named: str) -> Response:
    batch_id, form = context.stored_id("batch", named), await form_of(context.request, WorkForm)
    if form.task == "delete" and not form.sure:
        raise InputError("tick the box to confirm, as deleted mail is gone for good")
    wanted = WantedWork(task=form.task, batch_id=named, force=form.sure, all_users=form.all_users)
    given = context.service, context.stream, batch_id, wanted, context.caller, context.author(form.note)
    return _to_order(context, await context.run(lambda: give_order(*given)), named)


@router.post("/held/{held_id}/release")
@open_to("helpdesk")
async def release_one_mail(context: SignedIn, held_id: Annotated[str, Path(pattern=HELD_ID)]) -> Response:
    given = context.service, context.stream, held_id, context.caller, context.author("")
    return _to_order(context, await context.run(lambda: release_one(*given)))


@router.get("/work/{named}")
@open_to("helpdesk", "read")
async def order(
    context: SignedIn, named: str, batch: str = "", staying: int = 0, cursor: Cursor = None
) -> Response:
    def facts() -> dict[str, Any]:
        stream, name = context.stream, BY_ORDER + context.stored_id("order", named)
        page = WORK.list_page(stream, name, _ROWS, from_cursor(cursor))
        hosts = {work.host for _, work in page.items if work.due}
        return {
            "named": named,
            "batch": context.stored_id("batch", batch)
            if batch
            else next((key[:ID_BYTES] for key, _ in page.items), None),
            "rows": [(mail_of(key), work) for key, work in page.items],
            "mails": {each.id: each for each in stream.mails([mail_of(key) for key, _ in page.items])},
            "total": WORK.list_count(stream, name),
            "agents": [each for each in agents_of(stream) if each.host in hosts],
            "staying": staying,
            "cursor": page.cursor,
        }

    return await context.page("work", facts)


@router.get("/agents")
@open_to("read")
async def agents(context: SignedIn) -> Response:
    return await context.page("agents", lambda: {"agents": agents_in(context.streams)})


@router.post("/agents/{host}/forget")
async def forget_host(context: SignedIn, host: str) -> Response:
    settings = context.service.settings
    await context.run(lambda: [forget_agent(each, host, settings) for each in context.streams])
    return redirect_to(context.request, "/agents", stream=context.stream.name)


def _to_order(context: Context, given: Order, batch: str = "") -> Response:
    path = f"/work/{public_id(context.stream.name, given.id)}"
    return redirect_to(context.request, path, batch=batch, staying=given.staying.total())
