"""An account's page, its verdict, and dismissing an alert."""

from typing import Any

from fastapi import Response

from mailflock.console.context import Context, SignedIn, leading_to
from mailflock.console.forms import form_of
from mailflock.console.guard import guarded_router
from mailflock.console.routes.acting import VerdictForm
from mailflock.console.routes.search import batches_in
from mailflock.errors import InputError
from mailflock.operations import accounts
from mailflock.operations.incidents.alerts import dismiss
from mailflock.operations.searching import Search, search
from mailflock.window.member import HOLDING_BACK
from mailflock.window.records import audit
from mailflock.window.records.alerting.accounts import ACCOUNTS, account_key

router = guarded_router()

_ROWS = 10


@router.get("/account")
async def account(context: SignedIn, user: str, done: str = "") -> Response:
    def facts() -> dict[str, Any]:
        streams, name = context.streams, accounts.named(user, context.service.settings)
        verdict, found = accounts.standing(streams, name), search(streams, Search(user=name), _ROWS, None)
        trail = audit.trail(context.stream.window, [audit.trail_id(name)], _ROWS, None).items
        return {
            "name": name,
            "verdict": verdict,
            "state": accounts.state_of(verdict),
            "volumes": list(filter(None, (ACCOUNTS.get(each.window, account_key(name)) for each in streams))),
            "found": found,
            "batches": [each for each in batches_in(found, context, _ROWS) if each[1].batch.size > 1],
            "trail": trail,
            "happened": next((each for each in trail[:1] if each.request.hex() == done), None),
        }

    return await context.page("account", facts)


@router.post("/account/verdict")
async def give_verdict(context: SignedIn, user: str) -> Response:
    form = await form_of(context.request, VerdictForm)
    if form.action not in HOLDING_BACK:
        raise InputError("an account's verdict is to hold, defer or reject")
    return await _judged(context, user, form)


@router.post("/account/lift")
async def lift_verdict(context: SignedIn, user: str) -> Response:
    return await _judged(context, user, None)


@router.post("/alerts/{named}/dismiss")
async def dismiss_alert(context: SignedIn, named: str) -> Response:
    await context.run(lambda: dismiss(context.stream, context.stored_id("alert", named), context.author("")))
    return leading_to(context.request, "/alerts")


async def _judged(context: Context, user: str, form: VerdictForm | None) -> Response:
    streams, name = context.streams, accounts.named(user, context.service.settings)
    author = context.author(form.note if form else "")

    def judge() -> None:
        accounts.judge(
            streams, name, form.verdict(accounts.standing(streams, name), author) if form else None, author
        )

    await context.run(judge)
    return leading_to(context.request, "/account", user=name, done=author.request)
