"""The connection to Redis, and what is checked of its servers."""

import re
import time
from collections.abc import Iterator
from itertools import chain, islice
from pathlib import Path
from typing import Any

import hiredis
import redis

from mailflock.errors import InputError
from mailflock.files import replacing
from mailflock.store.interface import Risk
from mailflock.store.redis.address import Address
from mailflock.store.redis.replicas import Replicas
from mailflock.store.redis.trouble import reporting
from mailflock.store.redis.window import RedisWindow

# Redis counts idle time in whole seconds.
_IDLE_SECONDS = 3


class RedisStore:
    def __init__(self, url: str, timeout: float) -> None:
        self._address = address = Address(url)
        self.name = str(address)
        with reporting(self.name):
            self._client = address.connect(timeout)
        try:
            for facts in self._servers():
                self._check(facts)
        except BaseException:
            self.close()
            raise

    def window(self, stream: str, size: int) -> RedisWindow:
        return RedisWindow(Replicas(self._client, self._address.sentinels), self.name, stream, size)

    def stream_names(self) -> set[str]:
        with reporting(self.name):
            keys = self._client.scan_iter("mailflock:{*}:stream", count=1000)
            return {key.decode().removeprefix("mailflock:{").removesuffix("}:stream") for key in keys}

    def is_used_by_others(self) -> bool:
        """Every worker asks each second which model is in use, so that key is never idle for long."""
        deadline = time.monotonic() + _IDLE_SECONDS + 2
        with reporting(self.name):
            while time.monotonic() < deadline:
                try:
                    idle = self._client.object("idletime", "mailflock:{_models}:records")
                except redis.ResponseError:  # Some policies keep no idle time, and some hosts hide it.
                    return True
                if idle is None or idle >= _IDLE_SECONDS:
                    return False
                time.sleep(0.2)
        return True

    def back_up(self, label: str) -> Path:
        """Writes the commands that make our keys again, for `redis-cli --pipe`, to the working folder."""
        copy = Path(f"mailflock-redis.{label}").absolute()
        with replacing(copy) as partial, partial.open("wb") as file, reporting(self.name):
            for key in self._client.scan_iter("mailflock:{*", count=1000):
                file.writelines(map(hiredis.pack_command, self._commands_for(key)))
        return copy

    def scrub(self) -> bool:
        """Redis rewrites its own files when it sees fit."""
        return True

    def risks(self) -> dict[Risk, str]:
        return {risk: text for facts in self._servers() for risk, text in _risks_in(facts).items()}

    def close(self) -> None:
        if self._address.sentinels:
            self._address.sentinels.close()
        self._client.close()

    def _commands_for(self, key: bytes) -> Iterator[Any]:
        yield b"DEL", key
        if key.endswith(b":entries"):
            yield from ((b"ZADD", key, b"0", each) for each, _ in self._client.zscan_iter(key, count=1000))
        else:
            pairs = self._client.hscan_iter(key, count=100)
            while some := list(chain.from_iterable(islice(pairs, 100))):
                yield b"HSET", key, *some

    def _servers(self) -> list[dict[str, Any]]:
        with reporting(self.name):
            if self._address.kind != "cluster":
                return [self._client.info()]
            return [self._client.info(target_nodes=node) for node in self._client.get_primaries()]

    def _check(self, facts: dict[str, Any]) -> None:
        """Refuses a server that cannot do. A hosted Redis or a proxy may leave any of the facts out."""
        if "sentinel_masters" in facts:
            raise InputError(f"{self.name} is a Sentinel: use redis+sentinel://host:port/NAME")
        if facts.get("cluster_enabled") and self._address.kind != "cluster":
            raise InputError(f"{self.name} is part of a cluster: use redis+cluster://host:port")
        if re.match(r"[0-6]\.", version := str(facts.get("redis_version"))):
            raise InputError(f"{self.name} is version {version}; mailflock needs 7.0 or later")
        if evicting := _risks_in(facts).get("evicting"):
            raise InputError(evicting)


def _risks_in(facts: dict[str, Any]) -> dict[Risk, str]:
    """None of our keys has a time to live, so the `volatile-*` policies spare them."""
    risks: dict[Risk, str] = {}
    if (policy := facts.get("maxmemory_policy", "")).startswith("allkeys"):
        risks["evicting"] = (
            f"Redis has maxmemory-policy {policy}, which can delete verdicts; set it to noeviction"
        )
    if not facts.get("aof_enabled", True):
        risks["no_persistence"] = (
            "a restart of Redis can lose verdicts, as it keeps no log; set appendonly yes"
        )
    return risks
