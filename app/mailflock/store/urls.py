"""From a store's URL to the store."""

from pathlib import Path

from mailflock.errors import InputError
from mailflock.store.interface import Store
from mailflock.store.memory import MemoryStore
from mailflock.store.sqlite.store import SqliteStore

IN_MEMORY = "memory"


def is_in_memory(url: str) -> bool:
    return url in (IN_MEMORY, "sqlite:///:memory:")


def sqlite_path(url: str) -> Path | None:
    """Returns the file that a store's URL names, if it names one."""
    path = url.removeprefix("sqlite:///")
    return Path(path).expanduser() if path and path != url and not is_in_memory(url) else None


def open_store(url: str, timeout: float) -> Store:
    if is_in_memory(url):
        return MemoryStore()
    if path := sqlite_path(url):
        return SqliteStore(path, timeout)
    if url.startswith(("redis://", "rediss://", "redis+", "rediss+")):
        # Imported here, because a scan should not pay for loading the client.
        from mailflock.store.redis.store import RedisStore

        return RedisStore(url, timeout)
    # The URL may hold a password, so it is not repeated.
    raise InputError(
        "store must be sqlite:///relative/path, sqlite:////absolute/path, redis://host:port/db or memory"
    )
