"""What stands around every route of the console: the cross-site check, error pages and security headers."""

import logging
from collections.abc import Callable, Coroutine
from typing import Any
from urllib.parse import urlencode

from fastapi import APIRouter, HTTPException, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import HTMLResponse, RedirectResponse
from fastapi.routing import APIRoute
from starlette.requests import ClientDisconnect

from mailflock.console.context import frame
from mailflock.console.rendering import render
from mailflock.errors import MailflockError
from mailflock.web.problems import Problem, invalid, problem, problem_of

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


def guarded_router() -> APIRouter:
    return APIRouter(route_class=_GuardedRoute, include_in_schema=False)


class _GuardedRoute(APIRoute):
    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handle = super().get_route_handler()

        async def guarded(request: Request) -> Response:
            try:
                _refuse_other_sites(request)
                response = await handle(request)
            except Exception as error:
                response = _error_page(request, _problem_for(error))
            for name, value in _HEADERS.items():
                response.headers.setdefault(name, value)
            return response

        return guarded


def _refuse_other_sites(request: Request) -> None:
    """`RefuseForeignSites` has checked any Origin. A cookie is sent unasked, so here there must be one."""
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
    here = f"{request.url.path}?{request.url.query}".rstrip("?")
    named = request.path_params.get("named") if request.url.path.startswith("/batches/") else None
    # A form cannot be sent again by a link, so the way back from one leads to its batch.
    back = here if request.method == "GET" else f"/batches/{named}" if named else "/"
    if found.status == 401:
        return RedirectResponse("/sign-in" if back == "/" else f"/sign-in?{urlencode({'next': back})}", 303)
    page = render("error", **frame(request), problem=found, back=back, was_form=request.method != "GET")
    return HTMLResponse(page, found.status)
