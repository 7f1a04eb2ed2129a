"""Reads and changes Postfix's hold queue. `MAIL_CONFIG` names the instance, as for Postfix's own commands."""

import json
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress

from mailflock.cli.programs.running import CommandError, output_of

_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86400, "w": 7 * 86400}
# postsuper(1): mail that was held for a significant part of its lifetime must be queued anew, or it would
# bounce at its first delay.
_LONG_HELD = 0.1


def setting(name: str) -> str:
    return output_of(["postconf", "-xh", name]).decode().strip()


def on_hold() -> dict[str, float]:
    """Returns the arrival time of each mail in the hold queue, by its queue id."""
    mails = map(json.loads, output_of(["postqueue", "-j"]).decode(errors="replace").splitlines())
    return {each["queue_id"]: each["arrival_time"] for each in mails if each["queue_name"] == "hold"}


def delete(queue_ids: Sequence[str]) -> None:
    output_of(["postsuper", "-d", "-", "hold"], queue_ids)


def release(arrivals: Mapping[str, float]) -> None:
    lifetime = min(seconds_in(setting(f"{each}_queue_lifetime"), "d") for each in ("maximal", "bounce"))
    old = [each for each, arrived in arrivals.items() if time.time() - arrived >= _LONG_HELD * lifetime]
    recent = [each for each in arrivals if each not in old]
    output_of(["postsuper", "-r", "-", "hold"], old)
    output_of(["postsuper", "-H", "-", "hold"], recent)
    for each in recent:
        with suppress(CommandError):  # It then goes out with the next run of the queue.
            output_of(["postqueue", "-i", each])


def seconds_in(value: str, unit: str) -> int:
    """Converts one of Postfix's times, such as `5d`, to seconds. A bare number counts in `unit`."""
    return int(value.rstrip("smhdw")) * _SECONDS.get(value[-1], _SECONDS[unit])
