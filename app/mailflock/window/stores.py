"""From a store's URL to the store."""

from pathlib import Path

from mailflock.errors import InputError
from mailflock.window.interface import Store
from mailflock.window.sqlite import SqliteStore

IN_MEMORY = "sqlite:///:memory:"


def open_store(url: str, timeout: float) -> Store:
    if url == IN_MEMORY:
        return SqliteStore(None, timeout)
    if url.startswith("sqlite:///") and (path := url.removeprefix("sqlite:///")):
        return SqliteStore(Path(path).expanduser(), timeout)
    if url.startswith(("redis://", "rediss://")):
        # Imported here, because a scan should not pay for loading the client.
        from mailflock.window.redis import RedisStore

        return RedisStore(url, timeout)
    # The URL may hold a password, so it is not repeated.
    raise InputError(
        "store must be sqlite:///relative/path, sqlite:////absolute/path or redis://host:port/db"
    )
