"""Knowing a mail again in a mailbox. A Message-ID is not enough, as any sender can use any."""

import re
import string

from xxhash import xxh3_64_intdigest

_END_OF_HEAD = re.compile(rb"\n\r?\n")
_WHITE_SPACE = string.whitespace.encode()


def body_start(raw: bytes) -> int:
    if raw.startswith((b"\n", b"\r\n")):
        return raw.index(b"\n") + 1
    found = _END_OF_HEAD.search(raw)
    return found.end() if found else len(raw)


def body_digest(raw: bytes) -> int:
    """Without white space, since delivery changes line ends and breaks long lines."""
    return xxh3_64_intdigest(raw[body_start(raw) :].translate(None, _WHITE_SPACE))
