"""The connection to Redis, and what is checked of its servers."""

from typing import Any

from mailflock.errors import InputError
from mailflock.store.interface import Risk
from mailflock.store.items import B, Codec, M
from mailflock.store.redis.address import Address
from mailflock.store.redis.replicas import Replicas
from mailflock.store.redis.trouble import reporting
from mailflock.store.redis.window import RedisWindow


class RedisStore:
    def __init__(self, url: str, timeout: float) -> None:
        self._address = address = Address(url)
        self._name = str(address)
        with reporting(self._name):
            self._client = address.connect(timeout)
        try:
            for facts in self._servers():
                self._check(facts)
        except BaseException:
            self.close()
            raise

    def window(self, stream: str, size: int, codec: Codec[M, B]) -> RedisWindow[M, B]:
        return RedisWindow(Replicas(self._client, self._address.sentinels), self._name, stream, size, codec)

    def streams_with_mail(self) -> set[str]:
        with reporting(self._name):
            keys = self._client.scan_iter("mailflock:{*}:mails", count=1000)
            return {key.decode().removeprefix("mailflock:{").removesuffix("}:mails") for key in keys}

    def scrub(self) -> bool:
        """Redis rewrites its own files when it sees fit."""
        return True

    def risks(self) -> dict[Risk, str]:
        return {risk: text for facts in self._servers() for risk, text in _risks_in(facts).items()}

    def close(self) -> None:
        if self._address.sentinels:
            self._address.sentinels.close()
        self._client.close()

    def _servers(self) -> list[dict[str, Any]]:
        with reporting(self._name):
            if self._address.kind != "cluster":
                return [self._client.info()]
            return [self._client.info(target_nodes=node) for node in self._client.get_primaries()]

    def _check(self, facts: dict[str, Any]) -> None:
        if "sentinel_masters" in facts:
            raise InputError(f"{self._name} is a Sentinel: use redis+sentinel://host:port/NAME")
        if facts.get("cluster_enabled") and self._address.kind != "cluster":
            raise InputError(f"{self._name} is part of a cluster: use redis+cluster://host:port")
        if int(str(facts["redis_version"]).partition(".")[0]) < 7:
            raise InputError(
                f"{self._name} is version {facts['redis_version']}; mailflock needs 7.0 or later"
            )
        if evicting := _risks_in(facts).get("evicting"):
            raise InputError(evicting)


def _risks_in(facts: dict[str, Any]) -> dict[Risk, str]:
    """None of our keys has a time to live, so the `volatile-*` policies spare them."""
    risks: dict[Risk, str] = {}
    if (policy := facts["maxmemory_policy"]).startswith("allkeys"):
        risks["evicting"] = (
            f"Redis has maxmemory-policy {policy}, which can delete verdicts; set it to noeviction"
        )
    if not facts.get("aof_enabled", True):
        risks["no_persistence"] = (
            "a restart of Redis can lose verdicts, as it keeps no log; set appendonly yes"
        )
    return risks
