"""Gives a held mail its whole time in Postfix's queue again, which none of Postfix's commands can do.

Time on hold counts against `maximal_queue_lifetime`, so after `postsuper -H` an old mail bounces at its first
delay. `postsuper -r` avoids that, but makes a local submission of the mail: it loses its content filter and
its redirect, and meets `header_checks` and address rewriting a second time.

A queue file is a series of records, each a letter, a length and the data. One of the first is the attribute
`create_time`, from which the lifetime counts. Its digits are overwritten in place, so nothing moves and no
other byte changes.
"""

import os
import re
import time
from pathlib import Path
from typing import BinaryIO

# The length has seven bits a byte, with the lowest first.
_RECORD_HEAD = re.compile(rb"[A-Za-z]([\x80-\xff]{0,3}+[\x00-\x7f])")
_CREATE_TIME = re.compile(rb"A\x16create_time=(\d{10})")
_ARRIVAL_TIME = re.compile(rb"T[\x0a-\x11](\d{10})")
_OPENING_BYTES = 8192


def restart_lifetime(path: Path) -> bool:
    """Makes a mail's lifetime start now. Returns false, and changes nothing, if the file has another form."""
    with _opened(path, os.O_RDWR) as file:
        if found := _record_like(_CREATE_TIME, file.read(_OPENING_BYTES)):
            os.pwrite(file.fileno(), b"%010d" % time.time(), found.start(1))
    return bool(found)


def arrival_time(path: Path) -> int | None:
    with _opened(path, os.O_RDONLY) as file:
        found = _record_like(_ARRIVAL_TIME, file.read(_OPENING_BYTES))
    return int(found[1]) if found else None


def _opened(path: Path, mode: int) -> BinaryIO:
    # This runs as root, in a folder that Postfix's user can write to.
    return os.fdopen(os.open(path, mode | os.O_NOFOLLOW), "rb", buffering=0)


def _record_like(pattern: re.Pattern[bytes], opening: bytes) -> re.Match[bytes] | None:
    """Goes record by record, so that no text of the sender's can pass for one."""
    at = 0
    while head := _RECORD_HEAD.match(opening, at):
        if found := pattern.match(opening, at):
            return found
        at = head.end() + sum((byte & 0x7F) << 7 * number for number, byte in enumerate(head[1]))
    return None
