"""Shows an account, gives or lifts its verdict, and dismisses alerts."""

from collections.abc import Sequence
from typing import Any

from fastapi import Response

from mailflock.console.context import Context, SignedIn, redirect_to
from mailflock.console.forms import form_of
from mailflock.console.guard import guarded_router
from mailflock.console.routes.acting import VerdictForm
from mailflock.console.routes.search import batches_in
from mailflock.engine.member import HOLDING_BACK
from mailflock.errors import InputError
from mailflock.features.accounts.verdicts import (
    account_key,
    account_named,
    judge_account,
    state_of,
    streams_of_account,
    verdict_in_any,
    verdict_on,
)
from mailflock.features.accounts.volume import ACCOUNTS
from mailflock.features.alerts.alerts import dismiss
from mailflock.features.audit.trail import trail_across, trail_id
from mailflock.features.search.searching import Search, search
from mailflock.server.web.access import open_to
from mailflock.store.stream import Stream

router = guarded_router()

_ROWS = 10


@router.get("/account")
@open_to("read")
async def account(context: SignedIn, user: str, done: str = "") -> Response:
    def facts() -> dict[str, Any]:
        streams, name = _streams_and_name(context, user)
        verdict, found = verdict_in_any(streams, name), search(streams, Search(user=name), _ROWS, None)
        entries = trail_across(streams, trail_id(name), _ROWS)
        return {
            "name": name,
            "verdict": verdict,
            "in_streams": {each.name: verdict_on(each, name) for each in streams},
            "state": state_of(verdict),
            "volumes": list(filter(None, (ACCOUNTS.get(each, account_key(name)) for each in streams))),
            "found": found,
            "batches": [each for each in batches_in(found, context, _ROWS) if each[1].batch.size > 1],
            "trail": entries,
            "done": done,
            "happened": next((each for each in entries[:1] if each.request.hex() == done), None),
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
    key = context.stored_id("alert", named)
    is_new = await context.run(lambda: dismiss(context.stream, key, context.author("")))
    return context.to_list("/alerts", "dismissed" if is_new else "unchanged")


def _streams_and_name(context: Context, user: str) -> tuple[Sequence[Stream], str]:
    name = account_named(user, settings := context.service.settings)
    return streams_of_account(context.streams, name, settings), name


async def _judged(context: Context, user: str, form: VerdictForm | None) -> Response:
    streams, name = await context.run(lambda: _streams_and_name(context, user))
    author = context.author(form.note if form else "")

    def judge() -> None:
        judge_account(
            streams,
            name,
            form.verdict(verdict_in_any(streams, name), author, context.stream.now) if form else None,
            author,
        )

    await context.run(judge)
    return redirect_to(context.request, "/account", user=name, done=author.request)
