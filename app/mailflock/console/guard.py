"""Wraps every route of the console in the cross-site check, error pages and security headers."""

import logging
from collections.abc import Callable, Coroutine
from typing import Any

from fastapi import APIRouter, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import HTMLResponse
from fastapi.routing import APIRoute
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from mailflock.console.context import frame, redirect_to, root_of
from mailflock.console.pages import home_of
from mailflock.console.rendering import render
from mailflock.console.sessions import session_of, set_cookie
from mailflock.engine.ids import split_id
from mailflock.errors import MailflockError
from mailflock.server.web.access import STRANGER
from mailflock.server.web.problems import Problem, invalid, problem, problem_of, respond

log = logging.getLogger("mailflock")

_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; style-src 'self'; script-src 'self'; img-src 'self';"
    " connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'",
    "X-Frame-Options": "DENY",
    "X-Content-Type-Options": "nosniff",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Cross-Origin-Opener-Policy": "same-origin",
    # With no-referrer, browsers would post our own forms with `Origin: null`.
    "Referrer-Policy": "same-origin",
    "Cache-Control": "no-store",
}


def guarded_router(*, needs_store: bool = True) -> APIRouter:
    return APIRouter(route_class=_SessionRoute if needs_store else _GuardedRoute, include_in_schema=False)


class _GuardedRoute(APIRoute):
    async def _prepare(self, request: Request) -> None:
        request.state.caller = STRANGER
        _refuse_other_sites(request)

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handle = super().get_route_handler()

        async def guarded(request: Request) -> Response:
            try:
                await self._prepare(request)
                response = await handle(request)
            except Exception as error:
                response = _error_page(request, _problem_for(error))
            for name, value in _HEADERS.items():
                response.headers.setdefault(name, value)
            return response

        return guarded


class _SessionRoute(_GuardedRoute):
    async def _prepare(self, request: Request) -> None:
        await super()._prepare(request)
        request.state.session = session = await session_of(request)
        request.state.caller = session.caller if session else STRANGER
        if session and request.query_params.get("s", session.mark) != session.mark:
            raise HTTPException(410, "that page is from an earlier session, so nothing was shown or changed")


async def no_such_page(request: Request, error: Exception) -> Response:
    """Answers a mistyped address with a page for a browser, and with the API's problem for others."""
    found = _problem_for(error)
    if "text/html" not in request.headers.get("accept", "") or "/v1/" in request.url.path:
        return respond(found)
    page = _error_page(request, problem(404, "there is no page at this address"))
    page.headers.update(_HEADERS)
    return page


def _refuse_other_sites(request: Request) -> None:
    """Refuses a form without an Origin, as cookies are sent unasked. `RefuseForeignSites` checks it."""
    is_own = "origin" in request.headers and request.headers.get("sec-fetch-site") in (None, "same-origin")
    if request.method != "GET" and not is_own:
        raise HTTPException(403, "this form did not come from the console's own pages")


def _problem_for(error: Exception) -> Problem:
    match error:
        case MailflockError():
            return problem_of(error)
        case RequestValidationError():
            return problem_of(invalid(error.errors()))
        case HTTPException():
            return problem(error.status_code, error.detail)
        case ClientDisconnect():
            return problem(400, "the request ended before its body did")
    log.error("a page of the console failed", exc_info=error)
    return problem(500, "the service's log has the details")


def _error_page(request: Request, found: Problem) -> Response:
    path, named = request.url.path.removeprefix(root_of(request)), request.path_params.get("named", "")
    kind = path.split("/")[1] if split_id(named) else ""
    # A form cannot be sent again by a link, so the way back from one leads to its batch.
    back = f"/batches/{named}" if kind == "batches" else "/"
    # What one user searched for must not lead the next one anywhere.
    if request.method == "GET" and (found.status >= 500 or "s" not in request.query_params):
        back = f"{path}?{request.url.query}".rstrip("?")
    if found.status == 401:
        # The page may be an earlier user's, so neither the sign-in page nor its address may name it.
        response = redirect_to(request, "/sign-in")
        if back != "/":
            set_cookie(request, response, "next", back)
        return response
    if found.status == 403 and path == "/" != (home := home_of(request)):
        return redirect_to(request, home, stream=request.query_params.get("stream"))
    if found.status == 410 and request.method == "GET":
        return redirect_to(request, "/")
    facts = {
        "back": root_of(request) + back,
        "was_form": request.method != "GET",
        "kind": kind,
        "named": named,
        "path": path,
        "typed": {"since": "", "until": "", **request.query_params},
    }
    return HTMLResponse(render("error", **frame(request), problem=found, **facts), found.status)
