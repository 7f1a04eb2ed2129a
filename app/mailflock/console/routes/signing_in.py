"""Signs users in with an admin token, and out."""

import re
from typing import Annotated

from fastapi import Query, Request, Response
from fastapi.responses import HTMLResponse, RedirectResponse
from pydantic import BaseModel

from mailflock.console import sessions
from mailflock.console.context import frame, root_of, session_in
from mailflock.console.forms import form_of
from mailflock.console.guard import guarded_router
from mailflock.console.rendering import render
from mailflock.server.web.access import token_given

router = guarded_router()

# To a browser, a second slash or a backslash after the first would name another site.
_OWN_PATH = re.compile(r"/(?![/\\])[!-~]*")


class _SignIn(BaseModel):
    token: str = ""
    next: str = "/"


@router.get("/sign-in")
async def ask_for_token(request: Request, then: Annotated[str, Query(alias="next")] = "/") -> Response:
    return _onward(request, then) if session_in(request) else _asking(request, then, "")


@router.post("/sign-in")
async def sign_in(request: Request) -> Response:
    form = await form_of(request, _SignIn)
    token = await token_given(request, form.token.strip())
    if not token:
        return _asking(request, form.next, "That token is wrong.")
    if token.role != "admin":
        return _asking(request, form.next, f"That is a {token.role} token. The console needs an admin token.")
    if earlier := session_in(request):
        await sessions.end(request, earlier)
    response = _onward(request, form.next)
    response.set_cookie(
        sessions.COOKIE,
        await sessions.begin(request, token),
        path=root_of(request) or "/",
        max_age=sessions.SESSION_SECONDS,
        httponly=True,
        samesite="lax",
        # Behind a proxy, only the browser knows whether it speaks TLS.
        secure=request.headers["origin"].startswith("https:"),
    )
    return response


@router.post("/sign-out")
async def sign_out(request: Request) -> Response:
    if session := session_in(request):
        await sessions.end(request, session)
    response = _onward(request, "/sign-in")
    response.delete_cookie(sessions.COOKIE, root_of(request) or "/")
    return response


@router.get("/session")
async def check_session(request: Request) -> Response:
    """Tells an open tab that its session lasts. The guard redirects one whose mark is of another."""
    return Response(status_code=204) if session_in(request) else _onward(request, "/sign-in")


def _asking(request: Request, then: str, refusal: str) -> Response:
    has_admin = any(each.role == "admin" for each in request.app.state.tokens)
    page = render("sign_in", **frame(request), next=then, refusal=refusal, has_admin=has_admin)
    return HTMLResponse(page, 403 if refusal else 200)


def _onward(request: Request, path: str) -> Response:
    return RedirectResponse(root_of(request) + (path if _OWN_PATH.fullmatch(path) else "/"), 303)
