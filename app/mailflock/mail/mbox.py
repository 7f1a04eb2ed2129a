"""Splitting an mbox into mails as it is read, without ever holding more than one."""

import re
from collections.abc import Iterator
from typing import IO

from mailflock.errors import InputError
from mailflock.mail.limits import too_large

BYTE_ORDER_MARK = b"\xef\xbb\xbf"
_BLOCK_BYTES = 256 * 1024
# Not every writer escapes "From " in bodies, so a separator needs a time of day and a header after it.
_SEPARATOR = re.compile(rb"\n(?=From [^\n]{0,400}\d:\d\d[^\n]{0,80}\n(?:[!-9;-~]{1,80} ?:|>From |\r?\n))")
_LONGEST_SEPARATOR = 600
_ESCAPED = re.compile(rb"\n>(>*From )")


def is_mbox(head: bytes) -> bool:
    return re.match(rb"\s*From (?! *:)", head.removeprefix(BYTE_ORDER_MARK)) is not None


def split_mbox(file: IO[bytes], max_bytes: int) -> Iterator[bytes | InputError]:
    """Each mail with its "From " line, or an error in place of one that is too large."""
    pending, searched, oversized = bytearray(), 0, False

    def finished(mail: bytearray) -> bytes | InputError:
        if oversized:
            return too_large(max_bytes)
        # A blank line after each mail belongs to the mbox.
        blank = 2 if mail.endswith(b"\n\r\n") else mail.endswith(b"\n\n")
        return _ESCAPED.sub(rb"\n\1", bytes(mail[: len(mail) - blank]))

    while block := file.read(_BLOCK_BYTES):
        pending += block
        start = 0
        for end in [found.end() for found in _SEPARATOR.finditer(pending, searched)]:
            if oversized or pending[start:end].removeprefix(BYTE_ORDER_MARK).strip():
                yield finished(pending[start:end])
            start, oversized = end, False
        del pending[:start]
        if len(pending) > max_bytes + _LONGEST_SEPARATOR:
            del pending[:-_LONGEST_SEPARATOR]
            oversized = True
        searched = max(0, len(pending) - _LONGEST_SEPARATOR)
    yield finished(pending)
