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

# The length has seven bits a byte, with the lowest first.
_RECORD_HEAD = re.compile(rb"[A-Za-z]([\x80-\xff]{0,3}+[\x00-\x7f])")
_CREATE_TIME = re.compile(rb"A\x16create_time=(\d{10})")
_OPENING_BYTES = 8192


def restart_lifetime(path: Path) -> bool:
    """Makes a mail's lifetime start now. Returns false, and changes nothing, if the file has another form."""
    # This runs as root, in a folder that Postfix's user can write to.
    with os.fdopen(os.open(path, os.O_RDWR | os.O_NOFOLLOW), "r+b", buffering=0) as file:
        if place := _place_of_create_time(file.read(_OPENING_BYTES)):
            os.pwrite(file.fileno(), b"%010d" % time.time(), place)
    return bool(place)


def _place_of_create_time(opening: bytes) -> int | None:
    """Finds the digits record by record, so that no text of the sender's can pass for them."""
    at = 0
    while head := _RECORD_HEAD.match(opening, at):
        if found := _CREATE_TIME.match(opening, at):
            return found.start(1)
        at = head.end() + sum((byte & 0x7F) << 7 * number for number, byte in enumerate(head[1]))
    return None
