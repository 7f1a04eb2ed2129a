"""Keeps users signed in. The store has each session, so signing out ends it on every worker.

Its key there is made from the cookie and the token. So the store holds neither, and changing a token ends its
sessions. Each page carries its session's mark, by which a tab or a history entry of an earlier one is known.
"""

import hashlib
import hmac
import secrets
from typing import NamedTuple

from fastapi import Request

from mailflock.features.upkeep import SESSIONS
from mailflock.server.service import Service
from mailflock.server.web.access import Caller
from mailflock.server.web.locating import service_of
from mailflock.settings.core import Token

COOKIE = "mailflock_session"
SESSION_SECONDS = 12 * 3600


class Session(NamedTuple):
    caller: Caller
    key: bytes = b""
    """It is empty where the service has no tokens."""

    @property
    def mark(self) -> str:
        return hashlib.sha256(self.key).hexdigest()[:12] if self.key else ""


async def begin(request: Request, token: Token) -> str:
    """Begins a session, and returns its cookie."""
    service, cookie = service_of(request), secrets.token_urlsafe()
    await _put(service, _key(token, cookie), service.detector.models.now + SESSION_SECONDS)
    return cookie


async def session_of(request: Request) -> Session | None:
    if not (tokens := request.app.state.tokens):
        return Session(Caller())
    if not (cookie := request.cookies.get(COOKIE)):
        return None
    service, keys = service_of(request), {_key(each, cookie): each for each in tokens if each.role == "admin"}
    found = await service.run(lambda: SESSIONS.get_all(service.detector.models, [*keys]), may_shed=False)
    return next(
        (
            Session(Caller.holding(keys[key]), key)
            for key, ends in found.items()
            if service.detector.models.now < ends
        ),
        None,
    )


async def end(request: Request, session: Session) -> None:
    await _put(service_of(request), session.key, None)


async def _put(service: Service, key: bytes, ends: float | None) -> None:
    await service.run(
        lambda: service.detector.models.transact(lambda tx: SESSIONS.put(tx, key, ends)), may_shed=False
    )


def _key(token: Token, cookie: str) -> bytes:
    return hmac.digest(token.token.get_secret_value().encode(), cookie.encode(), "sha256")
