"""Keeps users signed in. The store has each session, so signing out ends it on every worker.

Its key there is made from the cookie and the token. So the store holds neither, and changing a token ends its
sessions. Each page carries its session's mark, by which a tab or a history entry of an earlier one is known.
"""

import hashlib
import hmac
import secrets
from typing import NamedTuple

from fastapi import Request, Response

from mailflock.features.upkeep import SESSIONS
from mailflock.reading.digests import digest
from mailflock.server.service import Service
from mailflock.server.web.access import Caller
from mailflock.server.web.locating import service_of
from mailflock.settings.core import Role, Token

PEOPLE: tuple[Role, ...] = ("helpdesk", "read", "admin")
"""The roles that can sign in."""
SESSION_SECONDS = 12 * 3600


class Session(NamedTuple):
    caller: Caller
    key: bytes = b""
    """It is empty in the demo, where nobody signs in."""

    @property
    def mark(self) -> str:
        return hashlib.sha256(self.key).hexdigest()[:12] if self.key else ""


async def begin(request: Request, token: Token) -> str:
    """Begins a session, and returns its cookie."""
    service, cookie = service_of(request), secrets.token_urlsafe()
    await _put(service, _key(token, cookie), service.detector.models.now + SESSION_SECONDS)
    return cookie


def claimed_sessions(request: Request) -> list[Session]:
    """Returns the session that the cookie would stand for with each token. At most one of them is real."""
    cookie, tokens = cookie_in(request, "session"), request.app.state.worker.access.tokens
    return [
        Session(Caller.holding(each), _key(each, cookie)) for each in tokens if cookie and each.role in PEOPLE
    ]


async def session_of(request: Request) -> Session | None:
    if "admin" in request.app.state.worker.access.without_token:
        return Session(Caller("admin"))
    if not (claimed := {each.key: each for each in claimed_sessions(request)}):
        return None
    service = service_of(request)
    found = await service.run(lambda: SESSIONS.get_all(service.detector.models, [*claimed]), may_shed=False)
    return next((claimed[key] for key, ends in found.items() if service.detector.models.now < ends), None)


async def end(request: Request, session: Session) -> None:
    await _put(service_of(request), session.key, None)


def cookie_in(request: Request, kind: str) -> str:
    return request.cookies.get(_cookie_name(request, kind), "")


def set_cookie(request: Request, response: Response, kind: str, value: str) -> None:
    """Sets one of this console's cookies. An empty value deletes it."""
    response.set_cookie(
        _cookie_name(request, kind),
        value,
        path=request.app.root_path or "/",
        max_age=SESSION_SECONDS if value else 0,
        httponly=True,
        samesite="lax",
        # Behind a proxy, only the browser knows whether it speaks TLS.
        secure=request.headers.get("origin", "").startswith("https:"),
    )


def _cookie_name(request: Request, kind: str) -> str:
    """Returns a name of this console's own, as a browser shares cookies among all ports of a host."""
    return f"mailflock_{kind}_{digest(request.headers.get('host', '') + request.app.root_path, 4).hex()}"


async def _put(service: Service, key: bytes, ends: float | None) -> None:
    await service.run(
        lambda: service.detector.models.transact(lambda tx: SESSIONS.put(tx, key, ends)), may_shed=False
    )


def _key(token: Token, cookie: str) -> bytes:
    return hmac.digest(token.token.get_secret_value().encode(), cookie.encode(), "sha256")
