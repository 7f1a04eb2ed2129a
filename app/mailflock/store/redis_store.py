"""Redis 7.0 or later, or Valkey, as a store: the connection, and what is checked of the servers."""

from typing import Any

from mailflock.errors import InputError
from mailflock.store.items import B, Codec, M
from mailflock.store.redis_clients import Address
from mailflock.store.redis_window import RedisWindow, reporting


class RedisStore:
    def __init__(self, url: str, timeout: float) -> None:
        address = Address(url)
        self._name = str(address)
        with reporting(self._name):
            self._client = client = address.connect(timeout)
            is_cluster = address.kind == "cluster"
            servers = (
                [client.info(target_nodes=node) for node in client.get_primaries()]
                if is_cluster
                else [client.info()]
            )
        for facts in servers:
            self._check(facts, is_cluster)

    def window(self, stream: str, size: int, codec: Codec[M, B]) -> RedisWindow[M, B]:
        return RedisWindow(self._client, self._name, stream, size, codec)

    def streams_with_mail(self) -> set[str]:
        with reporting(self._name):
            keys = self._client.scan_iter("mailflock:{*}:mails", count=1000)
            return {key.decode().removeprefix("mailflock:{").removesuffix("}:mails") for key in keys}

    def scrub(self) -> None:
        """Redis rewrites its own files when it sees fit."""

    def close(self) -> None:
        self._client.close()

    def _check(self, facts: dict[str, Any], is_cluster: bool) -> None:
        if facts.get("redis_mode") == "sentinel":
            raise InputError(f"{self._name} is a Sentinel: use redis+sentinel://host:port/NAME")
        if facts.get("cluster_enabled") and not is_cluster:
            raise InputError(f"{self._name} is part of a cluster: use redis+cluster://host:port")
        if int(str(facts["redis_version"]).partition(".")[0]) < 7:
            raise InputError(
                f"{self._name} is version {facts['redis_version']}; mailflock needs 7.0 or later"
            )
        if facts["maxmemory_policy"].startswith("allkeys"):
            raise InputError(
                f"{self._name} has maxmemory-policy {facts['maxmemory_policy']}, which would delete"
                " parts of the window at random; set it to noeviction"
            )
