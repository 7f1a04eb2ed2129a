"""Staying signed in. The cookie holds an end time that is signed with the token, and not the token.

So any worker can check it without the store, and changing a token ends its sessions.
"""

import hmac
import time
from collections.abc import Iterable

from mailflock.settings.core import Token

COOKIE = "mailflock_session"
SESSION_SECONDS = 12 * 3600


def new_session(token: Token, now: float) -> str:
    return _signed(token, str(int(now) + SESSION_SECONDS))


def token_of(session: str, tokens: Iterable[Token]) -> Token | None:
    ends = session.partition(".")[0]
    for token in tokens:
        if hmac.compare_digest(session.encode(), _signed(token, ends).encode()):
            return token if token.role == "admin" and time.time() < int(ends) else None
    return None


def _signed(token: Token, ends: str) -> str:
    key = token.token.get_secret_value().encode()
    return f"{ends}.{hmac.digest(key, f'console session until {ends}'.encode(), 'sha256').hex()}"
