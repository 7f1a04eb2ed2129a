"""Telling an outage of Redis from a wrong setting. Outages are few and known, so all else counts as wrong."""

import re
import ssl
from collections.abc import Iterator
from contextlib import contextmanager

import redis

from mailflock.errors import StoreError, WrongStoreError

# The cluster client has errors of its own.
TROUBLE = (redis.RedisError, redis.exceptions.RedisClusterException)
_PASSING = (
    *(redis.ConnectionError, redis.TimeoutError, redis.OutOfMemoryError, redis.ReadOnlyError),
    redis.exceptions.ClusterError,
    redis.exceptions.TryAgainError,
)
_PASSING_REPLY = re.compile(r"BUSY|MISCONF|NOREPLICAS|MASTERDOWN|UNBLOCKED|OOM|[Ss]lots? .*not .*covered")
# The client wraps these in the errors above.
_WRONG = (redis.AuthenticationError, ssl.SSLCertVerificationError, FileNotFoundError, PermissionError)


def store_error(name: str, error: Exception) -> StoreError:
    causes = list(_chain(error))
    is_passing = any(isinstance(each, _PASSING) or _PASSING_REPLY.search(str(each)) for each in causes)
    is_wrong = not is_passing or any(isinstance(each, _WRONG) for each in causes)
    return (WrongStoreError if is_wrong else StoreError)(f"cannot use {name}: {error}")


@contextmanager
def reporting(name: str) -> Iterator[None]:
    """Turns the client's errors into `StoreError`."""
    try:
        yield
    except TROUBLE as error:
        raise store_error(name, error) from error


def _chain(error: BaseException | None) -> Iterator[BaseException]:
    while error:
        yield error
        error = error.__cause__ or error.__context__
