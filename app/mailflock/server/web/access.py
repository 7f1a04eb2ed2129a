"""Who may ask: tokens, and the Host and Origin checks that keep web pages out."""

import ipaddress
from dataclasses import dataclass
from functools import lru_cache
from typing import Annotated, Any, Self

from fastapi import Depends, HTTPException, Request
from fastapi.security import HTTPBearer
from starlette.datastructures import Headers
from starlette.types import ASGIApp, Receive, Scope, Send

from mailflock.server.web.guesses import Guesses
from mailflock.server.web.problems import problem, respond
from mailflock.settings import Settings
from mailflock.settings.core import Role, Token


@lru_cache(maxsize=64)
def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


class RefuseForeignSites:
    """Keeps out web pages, which can post to loopback, or rebind their own name to it and read."""

    def __init__(self, app: ASGIApp, settings: Settings) -> None:
        self._app = app
        self._allowed = set(settings.allowed_hosts)
        # Elsewhere every request needs a token, and the service cannot know all its own names.
        self._checks_host = is_loopback(settings.host)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        refusal = self._refusal(Headers(scope=scope)) if scope["type"] == "http" else None
        await (respond(problem(403, refusal)) if refusal else self._app)(scope, receive, send)

    def _refusal(self, headers: Headers) -> str | None:
        host = headers.get("host", "localhost").lower()
        if self._checks_host and not is_loopback(_name_in(host)) and _name_in(host) not in self._allowed:
            return f"the Host {host!r} is not this machine; if it is yours, add it to `allowed_hosts`"
        origin = headers.get("origin")
        site = (origin or "").lower().partition("://")[2]
        if origin is not None and site != host and _name_in(site) not in self._allowed:
            return f"the Origin {origin!r} is another site; if it is yours, add it to `allowed_hosts`"
        return None


@lru_cache(maxsize=64)
def _name_in(authority: str) -> str:
    return authority[1:].partition("]")[0] if authority.startswith("[") else authority.partition(":")[0]


@dataclass(frozen=True, slots=True)
class Caller:
    role: Role = "admin"
    streams: tuple[str, ...] | None = None
    """None for all."""
    name: str = "anonymous"

    @classmethod
    def holding(cls, token: Token) -> Self:
        return cls(token.role, token.streams, token.name or token.role)

    def having(self, role: Role) -> Self:
        """Returns the caller if it has the role, and refuses it otherwise. An admin has every role."""
        if self.role not in (role, "admin"):
            needed = "an admin token" if role == "admin" else f"a {role} or admin token"
            raise HTTPException(403, f"this needs {needed}, and a {self.role} token was sent")
        return self

    def may_use(self, stream: str) -> bool:
        return self.streams is None or stream in self.streams


async def token_given(request: Request, given: str) -> Token | None:
    guesses: Guesses = request.app.state.guesses
    return await guesses.token_among(
        request.app.state.tokens, given, request.client.host if request.client else ""
    )


_BEARER = HTTPBearer(auto_error=False, description="Needed if the service has tokens.")


async def caller_of(request: Request) -> Caller:
    if not request.app.state.tokens:
        return Caller()
    credentials = await _BEARER(request)
    given = credentials.credentials if credentials else ""
    if token := await token_given(request, given):
        return Caller.holding(token)
    detail = "the token is wrong" if given else "send a token, as `Authorization: Bearer TOKEN`"
    raise HTTPException(401, detail, {"WWW-Authenticate": "Bearer"})


async def _documented_caller(request: Request, _: Annotated[object, Depends(_BEARER)]) -> Caller:
    return await caller_of(request)


AnyCaller = Annotated[Caller, Depends(_documented_caller)]
SECURITY: list[dict[str, list[str]]] = [{_BEARER.scheme_name: []}]
"""For the OpenAPI entry of a route that calls `caller_of` itself."""


def _having(role: Role) -> Any:
    async def checked(caller: AnyCaller) -> Caller:
        return caller.having(role)

    return Depends(checked)


Admin = Annotated[Caller, _having("admin")]
Submitter = Annotated[Caller, _having("submit")]
Reporter = Annotated[Caller, _having("report")]
