"""From a URL to a client for one Redis, for Sentinel or for a cluster, each with or without TLS.

No client retries: a commit whose answer was lost may have been applied.
"""

import os
import re
from typing import Any
from urllib.parse import urlsplit

import hiredis
import redis
from redis.backoff import NoBackoff
from redis.cluster import ClusterNode, RedisCluster
from redis.connection import parse_url
from redis.retry import Retry

from mailflock.errors import InputError, WrongStoreError
from mailflock.store.redis.sentinels import Sentinels

_URL = re.compile(r"(rediss?)(?:\+(sentinel|cluster))?://([^/?]*@)?([^/?]*)/?([^?]*?)/?(\?.*)?")
_PORTS = {"": 6379, "cluster": 6379, "sentinel": 26379}


class Address:
    """A store's URL, taken apart. Its text never has the password."""

    def __init__(self, url: str) -> None:
        parts = _URL.fullmatch(url)
        if not parts:
            raise InputError(
                "the store's URL is wrong: after redis+ or rediss+ comes sentinel:// or cluster://"
            )
        self._scheme, self.kind, login, hosts, path, query = parts.groups("")
        self._master, _, path = path.partition("/") if self.kind == "sentinel" else ("", "", path)
        try:
            nodes = [urlsplit(f"//{each}") for each in hosts.split(",")]
            self._nodes = [(each.hostname or "localhost", each.port or _PORTS[self.kind]) for each in nodes]
            self._options: dict[str, Any] = dict(parse_url(f"redis://{login}host/{path}{query}"))  # type: ignore[no-untyped-call]
        except ValueError as error:
            # The parser quotes the piece that it could not read, which may be a password.
            cause = "its port is not a number" if "Port" in str(error) else error
            raise InputError(f"the store's URL is wrong: {cause}") from error
        del self._options["host"]
        self.sentinels: Sentinels | None = None
        for name in ("ssl_ca_certs", "ssl_certfile", "ssl_keyfile"):
            if name in self._options and not os.access(self._options[name], os.R_OK):
                raise WrongStoreError(f"cannot read {self._options[name]}, the {name} in the store's URL")
        if self.kind == "sentinel" and not self._master:
            raise InputError("the store's URL lacks the master's name: redis+sentinel://host:port/NAME")
        if not self.kind and len(self._nodes) > 1:
            raise InputError(
                "the store's URL has several hosts, so it needs redis+sentinel:// or redis+cluster://"
            )
        if path and not path.isdecimal():
            raise InputError("the store's URL is wrong: its path is not the number of a database")

    def __str__(self) -> str:
        hosts = ", ".join(f"{host}:{port}" for host, port in self._nodes)
        return f"Redis {self.kind.title()} at {hosts}" if self.kind else f"Redis at {hosts}"

    def connect(self, timeout: float) -> Any:
        options: dict[str, Any] = {
            "socket_timeout": timeout,
            "socket_connect_timeout": timeout,
        } | self._options
        options |= {"retry": Retry(NoBackoff(), 0), "ssl": self._scheme == "rediss"}
        watching = {name: options.pop(f"sentinel_{name}", None) for name in ("username", "password")}
        try:
            client = redis.Redis(
                *self._nodes[0], **options
            )  # Checks the options, and connects to nothing yet.
        except (TypeError, ValueError) as error:
            raise InputError(f"the store's URL is wrong: {error}") from error
        if self.kind == "cluster":
            nodes = [ClusterNode(*each) for each in self._nodes]  # type: ignore[no-untyped-call]
            # A stream needs only its own shard.
            return RedisCluster(startup_nodes=nodes, require_full_coverage=False, **options)
        if self.kind == "sentinel":
            self.sentinels = Sentinels(self._nodes, self._master, options | watching | {"db": 0})
            client = self.sentinels.client(options)
        client.connection_pool.connection_kwargs["command_packer"] = _Packer
        return client


class _Packer:
    """The usual one first encodes each argument in Python, and a commit has a hundred."""

    @staticmethod
    def pack(command: str, *arguments: bytes | str | int) -> list[bytes]:
        words: Any = (*command.split(), *arguments)
        return [hiredis.pack_command(words)]
