"""Who may ask: roles, and the Host and Origin checks that keep web pages out.

A route or page names its roles with `open_to`. One that names none is for admins alone.
"""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from typing import Annotated, Literal, Self, TypeVar
from urllib.parse import quote

from fastapi import Depends, HTTPException, Request
from fastapi.security import HTTPBearer
from starlette.datastructures import Headers
from starlette.types import ASGIApp, Receive, Scope, Send

from mailflock.errors import InputError
from mailflock.server.tokens import FILE_HEADER, Access, is_loopback
from mailflock.server.web.guesses import Guesses, token_among
from mailflock.server.web.problems import problem, respond
from mailflock.settings import Settings
from mailflock.settings.core import Role, Token

Endpoint = TypeVar("Endpoint", bound=Callable[..., object])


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
    role: Role | Literal["anyone"]
    streams: tuple[str, ...] | None = None
    """None for all."""
    name: str = "anonymous"

    @classmethod
    def holding(cls, token: Token) -> Self:
        return cls(token.role, token.streams, token.name or token.role)

    def may_use(self, stream: str) -> bool:
        return self.streams is None or stream in self.streams


STRANGER = Caller("anyone", ())


def open_to(*roles: Role | Literal["anyone"]) -> Callable[[Endpoint], Endpoint]:
    """Admits these roles to a route or page, besides admins. With `anyone`, it needs no token."""

    def declare(endpoint: Endpoint) -> Endpoint:
        vars(endpoint)["roles"] = (*roles, "admin")
        return endpoint

    return declare


def roles_of(endpoint: object) -> tuple[str, ...]:
    return getattr(endpoint, "roles", ("admin",))


async def caller_of(request: Request) -> Caller:
    """Returns who asks, and refuses them unless the route is open to their role."""
    roles = roles_of(request.scope["endpoint"])
    if "anyone" in roles:
        return STRANGER
    access: Access = request.app.state.worker.access
    # The console knows its users by their sessions.
    caller: Caller | None = getattr(request.state, "caller", None)
    credentials = None if caller else await _BEARER(request)
    if credentials and (token := await token_given(request, credentials.credentials)):
        caller = Caller.holding(token)
    if caller and caller is not STRANGER:
        if caller.role in roles:
            return caller
        raise _refusal(403, f"this needs the role {' or '.join(roles)}, and yours is {caller.role}", access)
    # What a proxy passes on comes from loopback too, but not from a user of this host.
    if "admin" in access.without_token or "x-forwarded-for" not in request.headers:
        for role in access.without_token:
            if role in roles:
                return Caller(role)
    detail = "the token is wrong" if credentials else "send a token, as `Authorization: Bearer TOKEN`"
    raise _refusal(401, detail + (f"; the admin token is in {access.file}" if access.file else ""), access)


async def coming_admin(request: Request) -> Caller | None:
    """Returns the caller if a reload would make their token an admin's. `caller_of` has slowed any guess."""
    load, credentials = request.app.state.worker.configuration.load, await _BEARER(request)
    with suppress(InputError):
        if load and credentials:
            token = token_among((await asyncio.to_thread(load)).all_tokens, credentials.credentials)
            return Caller.holding(token) if token and token.role == "admin" else None
    return None


def _refusal(status: int, detail: str, access: Access) -> HTTPException:
    where = {FILE_HEADER: quote(bytes(access.file))} if access.file else {}
    return HTTPException(status, detail, {"WWW-Authenticate": "Bearer", **where})


async def token_given(request: Request, given: str) -> Token | None:
    guesses: Guesses = request.app.state.guesses
    address = request.client.host if request.client else ""
    return await guesses.token_among(request.app.state.worker.access.tokens, given, address)


_BEARER = HTTPBearer(auto_error=False, description="A token with a role that the route admits.")


async def _documented(
    caller: Annotated[Caller, Depends(caller_of)], _: Annotated[object, Depends(_BEARER)]
) -> Caller:
    return caller


Admitted = Annotated[Caller, Depends(_documented)]
SECURITY: list[dict[str, list[str]]] = [{_BEARER.scheme_name: []}]
"""For the OpenAPI entry of a route that calls `caller_of` itself."""
