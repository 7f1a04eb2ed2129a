"""Following the master that Sentinels name.

The client's own way asks only when it connects, and is told of a new master only once the failover is over.
Until then the old one takes writes, and loses them.
"""

import threading
from contextlib import suppress
from typing import Any, NamedTuple

import redis
from redis.sentinel import MasterNotFoundError

from mailflock.store.redis.trouble import TROUBLE

_PAUSE_SECONDS = 0.2
# One that hangs must not keep us from hearing the others.
_ANSWER_SECONDS = 0.5

Node = tuple[str, int]


class _Named(NamedTuple):
    epoch: int
    master: Node
    is_being_replaced: bool


class Sentinels:
    """Stands in for `redis.Sentinel` towards a connection pool."""

    def __init__(self, nodes: list[Node], name: str, options: dict[str, Any]) -> None:
        quick: dict[str, Any] = dict.fromkeys(("socket_timeout", "socket_connect_timeout"), _ANSWER_SECONDS)
        self._sentinels = [redis.Redis(*each, decode_responses=True, **options | quick) for each in nodes]
        self._name, self._closed = name, threading.Event()

    def client(self, options: dict[str, Any]) -> redis.Redis:
        self._pool: Any = redis.SentinelConnectionPool(self._name, self, **options)  # type: ignore[no-untyped-call]
        threading.Thread(target=self._follow, name="sentinels", daemon=True).start()
        return redis.Redis.from_pool(self._pool)

    def discover_master(self, _: str) -> Node:
        return self._named().master

    def settled_master(self) -> Node | None:
        """Returns the master, to which connections lead from now on, or None while it is being replaced."""
        named = self._named()
        if named.master != self._pool.master_address:
            self._pool.get_master_address()
        return None if named.is_being_replaced else named.master

    def close(self) -> None:
        self._closed.set()
        for each in self._sentinels:
            each.close()

    def _follow(self) -> None:
        while not self._closed.wait(_PAUSE_SECONDS):
            with suppress(*TROUBLE, OSError, ValueError):  # The last two if it is closed meanwhile.
                self.settled_master()

    def _named(self) -> _Named:
        """Returns the master as the Sentinel names it that knows of the latest failover."""
        found, errors = list[_Named](), list[Exception]()
        for sentinel in self._sentinels:
            try:
                found.append(self._ask(sentinel))
            except TROUBLE as error:
                errors.append(error)
        if found:
            return max(found, key=lambda each: (each.epoch, each.is_being_replaced))
        if refusal := next(
            (each for each in errors if type(each) in (redis.ResponseError, redis.AuthenticationError)), None
        ):
            raise type(refusal)(f"a Sentinel, asked for the master {self._name!r}, says: {refusal}")
        raise MasterNotFoundError(f"no Sentinel answers: {errors[0]}")

    def _ask(self, sentinel: Any) -> _Named:
        state = sentinel.sentinel_master(self._name)
        host, port = sentinel.execute_command("SENTINEL GET-MASTER-ADDR-BY-NAME", self._name)
        is_old = (host, int(port)) == (state["ip"], int(state["port"]))
        is_going = "failover_in_progress" in state["flags"] or "o_down" in state["flags"]
        return _Named(int(state["config-epoch"]), (host, int(port)), is_old and is_going)
