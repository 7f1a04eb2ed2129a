"""Slowing down whoever guesses at tokens. Nobody is ever refused for it, so nobody can be locked out."""

import asyncio
import hmac
import time
from collections.abc import Iterable
from dataclasses import dataclass, field

from mailflock.settings.core import Token

_FREE_TRIES, _LONGEST_SECONDS, _FORGOTTEN_SECONDS = 5, 3.0, 600
_MOST_CLIENTS = 10_000


@dataclass(slots=True)
class _Client:
    wrong: int = 0
    last_wrong: float = 0.0
    last_guess: int = 0
    """A client that repeats one wrong token is set up wrongly, and is no guesser."""
    had: set[Token] = field(default_factory=set)
    """The right tokens that it has given."""


class Guesses:
    def __init__(self) -> None:
        self._clients: dict[str, _Client] = {}

    async def token_among(self, tokens: Iterable[Token], given: str, address: str) -> Token | None:
        """Returns the token given. A right guess waits too, or no guesser would. A token in use does not."""
        client = self._clients[address] = self._clients.pop(address, _Client())
        if len(self._clients) > _MOST_CLIENTS:
            del self._clients[next(iter(self._clients))]
        token = token_among(tokens, given)
        if token in client.had or not given or hash(given) == client.last_guess:
            return token
        earlier = client.wrong if time.monotonic() < client.last_wrong + _FORGOTTEN_SECONDS else 0
        if not token:
            client.wrong, client.last_wrong = earlier + 1, time.monotonic()
        if earlier >= _FREE_TRIES:
            await asyncio.sleep(min(0.2 * (earlier + 1 - _FREE_TRIES), _LONGEST_SECONDS))
        # Only now, or asking twice would skip the wait.
        if token:
            client.had.add(token)
        else:
            client.last_guess = hash(given)
        return token


def token_among(tokens: Iterable[Token], given: str) -> Token | None:
    secret = given.encode()
    return next(
        (each for each in tokens if hmac.compare_digest(secret, each.token.get_secret_value().encode())), None
    )
