"""Reads and changes Postfix's queue. `MAIL_CONFIG` names the instance, as for Postfix's own commands."""

import json
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from mailflock.cli.programs.queue_file import restart_lifetime
from mailflock.cli.programs.running import CommandError, output_of
from mailflock.errors import MailflockError


class Queued(NamedTuple):
    queue_id: str
    queue_name: str
    arrival_time: float
    sender: str


def setting(name: str) -> str:
    return output_of(["postconf", "-xh", name]).decode().strip()


def queued() -> list[Queued]:
    """Returns the mails of all queues."""
    # Split as text, a line would also end at a Unicode line break in a sender's address.
    lines = output_of(["postqueue", "-j"]).splitlines()
    mails = (json.loads(each.decode(errors="replace")) for each in lines)
    return [Queued(*(each[name] for name in Queued._fields)) for each in mails]


def on_hold() -> dict[str, float]:
    """Returns the arrival time of each mail in the hold queue, by its queue id."""
    return {each.queue_id: each.arrival_time for each in queued() if each.queue_name == "hold"}


def require_root() -> None:
    """Raises unless this user may change the queue."""
    delete([])


def delete(queue_ids: Collection[str], *, only_held: bool = True) -> None:
    output_of(["postsuper", "-d", "-", *["hold"] * only_held], list(queue_ids))


def release(queue_ids: Collection[str]) -> None:
    """Lets held mails go on from where they were stopped, with their whole lifetime before them."""
    require_root()
    for file in _held_files(queue_ids):
        with suppress(FileNotFoundError):  # Someone else has just released or deleted it.
            if not restart_lifetime(file):
                raise MailflockError(
                    f"{file} is a queue file of an unknown form; release it with `postsuper -H {file.name}`"
                )
    output_of(["postsuper", "-H", "-", "hold"], list(queue_ids))
    for each in queue_ids:
        with suppress(CommandError):  # It then goes out with the next run of the queue.
            output_of(["postqueue", "-i", each])


def _held_files(queue_ids: Collection[str]) -> list[Path]:
    folder = Path(setting("queue_directory"), "hold")
    is_hashed = "hold" in setting("hash_queue_names").replace(",", " ").split()
    above = "?/" * int(setting("hash_queue_depth")) if is_hashed else ""
    return [file for each in queue_ids for file in folder.glob(above + each)]
