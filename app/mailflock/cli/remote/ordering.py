"""Gives an order, does this host's share of it, and waits for the agents of the other hosts."""

import os
import time
from collections import Counter
from collections.abc import Iterable
from contextlib import nullcontext
from typing import Any, NamedTuple

from mailflock.cli.agent.host import Host, programs_here
from mailflock.cli.remote.client import Client
from mailflock.cli.terminal import say
from mailflock.settings import Settings
from mailflock.settings.agent import Program

_PAUSE_SECONDS = 0.5
# It waits for as long as the agents get on, and this long while they do not.
_PATIENCE_SECONDS = 60


class Outcome(NamedTuple):
    work: list[Any]
    """It says what became of each mail on each host."""
    staying: Counter[str]

    def mails(self, *states: str) -> set[str]:
        return {each["mail_id"] for each in self.work if each["state"] in states}

    def say_what_is_left(self) -> list[str]:
        """Prints what the hosts have remarked, and returns what to do about work that is not done."""
        for host, detail in dict.fromkeys(
            (each["host"], each["detail"]) for each in self.work if each["detail"]
        ):
            say(f"{host}: {detail}")
        advice = {
            "failed": "it failed on {}; mend that, and run this again to finish",
            "waiting": "the agent on {} has yet to answer; the order stands: see `mailflock agents`",
        }
        hosts = {
            state: sorted({each["host"] for each in self.work if each["state"] == state}) for state in advice
        }
        return [advice[state].format(", ".join(hosts[state])) for state in advice if hosts[state]]


def carry_out(
    client: Client, settings: Settings, program: Program, parts: Iterable[tuple[str, dict[str, Any]]]
) -> Outcome:
    """Each part of the order has a stream, and a body for `POST /v1/work`."""
    host = Host(client, settings, [program]) if program in programs_here(settings) else None
    order_id, streams, staying = os.urandom(8).hex(), set(), Counter[str]()
    with host.turn() if host else nullcontext():
        for stream, part in parts:
            body = part | {"order_id": order_id, "command": host and host.facts}
            staying.update(client.ask("POST", "work", body=body, stream=stream).json()["staying"])
            streams.add(stream)
        while host and host.work(order_id=order_id)["jobs"]:
            pass
    return Outcome(wait_for(client, order_id, streams), staying)


def wait_for(client: Client, order_id: str, streams: Iterable[str]) -> list[Any]:
    fewest, since = None, time.monotonic()
    while True:
        work = [each for stream in streams for each in client.items("work", order_id=order_id, stream=stream)]
        if (waiting := sum(each["state"] == "waiting" for each in work)) != fewest:
            fewest, since = waiting, time.monotonic()
        if not waiting or time.monotonic() - since > _PATIENCE_SECONDS:
            return work
        time.sleep(_PAUSE_SECONDS * (1 + len(work) // 1000))
