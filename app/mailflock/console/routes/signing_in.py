"""Signs users in with a token, and out."""

import re
from urllib.parse import parse_qs

from fastapi import HTTPException, Request, Response
from fastapi.responses import HTMLResponse, RedirectResponse
from pydantic import BaseModel

from mailflock.console import sessions
from mailflock.console.context import frame, redirect_to, root_of, session_in
from mailflock.console.forms import form_of
from mailflock.console.guard import guarded_router
from mailflock.console.rendering import render
from mailflock.engine.ids import split_id
from mailflock.errors import StoreError
from mailflock.server.web.access import Caller, open_to, token_given

router = guarded_router()
storeless_router = guarded_router(needs_store=False)

# To a browser, a second slash or a backslash after the first would name another site.
_OWN_PATH = re.compile(r"/(?![/\\])[!-~]*")
_NOT_ENDED = (
    "You are signed out in this browser. But the store did not answer,"
    " so if someone has copied your session's cookie, that works until the session expires."
)


class _SignIn(BaseModel):
    token: str = ""


@router.get("/sign-in")
@open_to("anyone")
async def ask_for_token(request: Request, unended: bool = False) -> Response:
    return redirect_to(request, "/") if session_in(request) else _asking(request, _NOT_ENDED * unended)


@router.post("/sign-in")
@open_to("anyone")
async def sign_in(request: Request) -> Response:
    token = await token_given(request, (await form_of(request, _SignIn)).token.strip())
    if not token:
        return _asking(request, "That token is wrong.", 403)
    if token.role not in sessions.PEOPLE:
        return _asking(request, f"That token has the role {token.role}, which is for programs.", 403)
    if earlier := session_in(request):
        await sessions.end(request, earlier)
    wanted = sessions.cookie_in(request, "next")
    response = RedirectResponse(
        root_of(request) + (wanted if _is_for(Caller.holding(token), wanted) else "/"), 303
    )
    sessions.set_cookie(request, response, "session", await sessions.begin(request, token))
    sessions.set_cookie(request, response, "next", "")
    return response


@storeless_router.post("/sign-out")
@open_to("anyone")
async def sign_out(request: Request, s: str = "") -> Response:
    """Signs the browser out even if the store does not answer, as its user is about to walk away."""
    claimed = sessions.claimed_sessions(request)
    meant = [each for each in claimed if s in ("", each.mark)]
    if claimed and not meant:
        raise HTTPException(410, "that page is from an earlier session, which has ended already")
    try:
        for session in meant:
            await sessions.end(request, session)
        response = redirect_to(request, "/sign-in")
    except StoreError:
        response = redirect_to(request, "/sign-in", unended=1)
    sessions.set_cookie(request, response, "session", "")
    return response


@router.get("/session")
@open_to("helpdesk", "read")
async def check_session() -> Response:
    """Tells an open tab that its session lasts. The guard redirects one whose session does not."""
    return Response(status_code=204)


def _asking(request: Request, notice: str, status: int = 200) -> Response:
    access = request.app.state.worker.access
    has_people = any(each.role in sessions.PEOPLE for each in access.tokens)
    page = render("sign_in", **frame(request), notice=notice, has_people=has_people, token_file=access.file)
    return HTMLResponse(page, status)


def _is_for(caller: Caller, address: str) -> bool:
    """Says whether this is an address in the console that names no stream but the caller's."""
    path, _, query = address.partition("?")
    values = parse_qs(query)
    words = [*path.split("/"), *(word for each in values.values() for word in each)]
    streams = [*values.get("stream", ()), *(parts[0] for parts in map(split_id, words) if parts)]
    return bool(_OWN_PATH.fullmatch(address)) and all(map(caller.may_use, streams))
