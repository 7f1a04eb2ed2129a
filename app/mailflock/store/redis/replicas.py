"""Making sure that an operator's change would outlast a failover."""

import time
from contextlib import suppress
from typing import Any, NamedTuple

from mailflock.errors import StoreError
from mailflock.store.redis.sentinels import Sentinels
from mailflock.store.redis.trouble import TROUBLE

_WAIT_MS, _PAUSE_SECONDS = 200, 0.05
# Sentinel takes over a second to name a replica that it has promoted.
_PATIENCE_SECONDS = 4


class Replicas(NamedTuple):
    client: Any
    sentinels: Sentinels | None

    def have(self, key: bytes, mark: bytes) -> bool:
        """Waits until a replica has `mark`, a field that the change wrote. False if a new master lacks it."""
        deadline = time.monotonic() + _PATIENCE_SECONDS
        while time.monotonic() < deadline:
            with suppress(*TROUBLE):
                if (is_there := self._have_now(key, mark)) is not None:
                    with suppress(*TROUBLE):
                        self.client.hdel(key, mark)
                    return is_there
            time.sleep(_PAUSE_SECONDS)
        raise StoreError(
            "the change was made, but is not yet safe: no replica of Redis has confirmed it,"
            " so a failover could lose it. Check later that it still stands"
        )

    def _have_now(self, key: bytes, mark: bytes) -> bool | None:
        client, master = self.client, self.sentinels.settled_master() if self.sentinels else ()
        if master is None:
            return None
        if hasattr(client, "get_node_from_key"):
            client.hexists(key, mark)  # Follows a slot that has moved.
            client = client.get_redis_connection(client.get_node_from_key(key))
        state = client.info("replication")
        replicas = [
            each for name, each in state.items() if name.startswith("slave") and isinstance(each, dict)
        ]
        online = sum(each.get("state") == "online" for each in replicas)
        with client.pipeline(transaction=False) as one_connection:
            # WAIT waits only for what its own connection wrote. This write works on a full Redis too.
            one_connection.hexists(key, mark).eval(_TOUCH, 1, key, mark).wait(online, _WAIT_MS)
            is_there, _, confirmed = one_connection.execute()
        is_same = not self.sentinels or self.sentinels.settled_master() == master
        return bool(is_there) if is_same and (confirmed or not online) else None


_TOUCH = """#!lua flags=allow-oom
if redis.call('HEXISTS', KEYS[1], ARGV[1]) == 1 then redis.call('HINCRBY', KEYS[1], ARGV[1], 1) end"""
