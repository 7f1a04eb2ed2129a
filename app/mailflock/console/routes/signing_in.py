"""Signing in with an admin token, and out."""

import re
import time
from typing import Annotated

from fastapi import Query, Request, Response
from fastapi.responses import HTMLResponse, RedirectResponse
from pydantic import BaseModel

from mailflock.console import sessions
from mailflock.console.context import caller_of, frame
from mailflock.console.forms import form_of
from mailflock.console.guard import guarded_router
from mailflock.console.rendering import render
from mailflock.web.access import token_among

router = guarded_router()

# To a browser, a second slash or a backslash after the first would name another site.
_OWN_PATH = re.compile(r"/(?![/\\])[!-~]*")


class _SignIn(BaseModel):
    token: str = ""
    next: str = "/"


@router.get("/sign-in")
async def ask_for_token(request: Request, then: Annotated[str, Query(alias="next")] = "/") -> Response:
    return _onward(then) if caller_of(request) else _asking(request, then, "")


@router.post("/sign-in")
async def sign_in(request: Request) -> Response:
    form = await form_of(request, _SignIn)
    token = token_among(request.app.state.tokens, form.token.strip())
    if not token:
        return _asking(request, form.next, "That token is wrong.")
    if token.role != "admin":
        return _asking(
            request, form.next, "That token may only submit mail. The console needs an admin token."
        )
    response = _onward(form.next)
    response.set_cookie(
        sessions.COOKIE,
        sessions.new_session(token, time.time()),
        max_age=sessions.SESSION_SECONDS,
        httponly=True,
        samesite="lax",
        # Behind a proxy, only the browser knows whether it speaks TLS.
        secure=request.headers["origin"].startswith("https:"),
    )
    return response


@router.post("/sign-out")
async def sign_out() -> Response:
    response = _onward("/sign-in")
    response.delete_cookie(sessions.COOKIE)
    return response


def _asking(request: Request, then: str, refusal: str) -> Response:
    has_admin = any(each.role == "admin" for each in request.app.state.tokens)
    page = render("sign_in", **frame(request), next=then, refusal=refusal, has_admin=has_admin)
    return HTMLResponse(page, 403 if refusal else 200)


def _onward(path: str) -> Response:
    return RedirectResponse(path if _OWN_PATH.fullmatch(path) else "/", 303)
