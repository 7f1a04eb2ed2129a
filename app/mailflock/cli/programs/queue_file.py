"""Gives a held mail its whole time in Postfix's queue again, which none of Postfix's commands can do.

Time on hold counts against `maximal_queue_lifetime`, so after `postsuper -H` an old mail bounces at its first
delay. `postsuper -r` avoids that, but makes a local submission of the mail: it loses its content filter and
its redirect, and meets `header_checks` and address rewriting a second time.

A queue file is a series of records, each a letter, a length and the data. It opens with the mail's size, its
arrival time and the attribute `create_time`, from which its lifetime counts. Those digits are overwritten in
place, so nothing moves and no other byte changes.
"""

import os
import re
import time
from pathlib import Path

# No text of the sender's comes before the digits, or could pass for them.
_OPENING = re.compile(rb"C.[ \d]++T.[ \d]++A\x16create_time=(\d{10})", re.DOTALL)
_OPENING_BYTES = 256


def restart_lifetime(path: Path) -> bool:
    """Makes a mail's lifetime start now. Returns false, and changes nothing, if the file has another form."""
    # This runs as root, in a folder that Postfix's user can write to.
    with os.fdopen(os.open(path, os.O_RDWR | os.O_NOFOLLOW), "r+b", buffering=0) as file:
        if opening := _OPENING.match(file.read(_OPENING_BYTES)):
            os.pwrite(file.fileno(), b"%010d" % time.time(), opening.start(1))
    return bool(opening)
