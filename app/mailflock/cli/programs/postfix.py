"""Reads and changes Postfix's queue. `MAIL_CONFIG` names the instance, as for Postfix's own commands."""

import json
import os
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from mailflock.cli.programs.queue_file import restart_lifetime
from mailflock.cli.programs.running import CommandError, output_of
from mailflock.engine.ids import SAFE_QUEUE_ID
from mailflock.errors import MailflockError


class Queued(NamedTuple):
    queue_id: str
    queue_name: str
    arrival_time: float
    sender: str
    recipients: list[dict[str, str]]


def setting(name: str) -> str:
    return output_of(["postconf", "-xh", name]).decode().strip()


def queued() -> list[Queued]:
    """Returns the mails of all queues."""
    # Split as text, a line would also end at a Unicode line break in a sender's address.
    lines = output_of(["postqueue", "-j"]).splitlines()
    mails = (json.loads(each.decode(errors="replace")) for each in lines)
    return [Queued(*(each[name] for name in Queued._fields)) for each in mails]


def text_of(file: Path, *, only_head: bool = False) -> bytes:
    """Returns the mail in a queue file, as the milters have left it."""
    return output_of(["postcat", "-h" if only_head else "-bh", str(file)])


def require_root() -> None:
    """Raises unless this user may change the queue."""
    delete([])


def delete(queue_ids: Collection[str], *, only_held: bool = True) -> None:
    output_of(["postsuper", "-d", "-", *["hold"] * only_held], list(queue_ids))


def release(file: Path) -> None:
    """Lets a held mail go on from where it was stopped, with its whole lifetime before it."""
    if not restart_lifetime(file):
        raise MailflockError(
            f"{file} is a queue file of an unknown form; release it with `postsuper -H {file.name}`"
        )
    output_of(["postsuper", "-H", file.name, "hold"])
    hurry(file.name)


def hurry(queue_id: str) -> None:
    """Has a mail that is waiting tried now."""
    if SAFE_QUEUE_ID.fullmatch(queue_id):
        with suppress(CommandError):  # It then goes out with the next run of the queue.
            output_of(["postqueue", "-i", queue_id])


def held_files(queue_ids: Collection[str]) -> dict[str, Path]:
    """Returns the files of those that are in the hold queue. Any text but a queue id finds nothing."""
    folder = Path(setting("queue_directory"), "hold")
    # A folder that is missing or cannot be read must not pass for an empty one.
    os.scandir(folder).close()
    is_hashed = "hold" in setting("hash_queue_names").replace(",", " ").split()
    above = "?/" * int(setting("hash_queue_depth")) if is_hashed else ""
    safe = filter(SAFE_QUEUE_ID.fullmatch, queue_ids)
    return {each: file for each in safe for file in folder.glob(above + each) if file.is_file()}
