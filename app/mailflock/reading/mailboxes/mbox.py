"""Splits an mbox into mails as it is read, without ever holding more than one."""

import re
from collections.abc import Iterator
from io import BufferedIOBase

from mailflock.errors import InputError, LeftOutError
from mailflock.reading.limits import too_large

BYTE_ORDER_MARK = b"\xef\xbb\xbf"
_BLOCK_BYTES = 256 * 1024
_HEADER = rb"[!-9;-~]{1,80} ?:"
# Not every writer escapes "From " in bodies, so a separator needs a time of day and a header after it.
_TIMED = rb"[^\n]{0,400}\d:\d\d[^\n]{0,80}\n(?:%b|>From |\r?\n)" % _HEADER
# Thunderbird writes the time in some versions, and in others nothing or a dash, all in one file.
_SEPARATOR = re.compile(rb"\nFrom (?=%b|[- \t]{0,8}+\r?\n%b)" % (_TIMED, _HEADER))
# Where the writer gives no time, it needs a blank line before it or a single word instead.
_UNTIMED_SEPARATOR = re.compile(
    rb"\nFrom (?=%b|(?:(?:(?<=\n\nFrom )|(?<=\n\r\nFrom ))[^\n]{0,400}|\S{0,400} ?\r?)\n%b)"
    % (_TIMED, _HEADER)
)
_FIRST_LINE = re.compile(rb"\s*From (?! *:)")
_FIRST_LINE_TIMED = re.compile(rb"(?:\xef\xbb\xbf)?\s*From [^\n]{0,400}\d:\d\d")
# The fixed date on the first line of every patch from git.
_PATCH = re.compile(rb"\s*From [0-9a-f]+ Mon Sep 17 00:00:00 2001")
_LONGEST_SEPARATOR = 600
_MARKED_BYTES = 2000
_BLANK_LINE = re.compile(rb"\n\r?\n")
_STATUS, _EXPUNGED = re.compile(rb"\nX-Mozilla-Status: ([\da-fA-F]{4})"), 0x0008
_INTERNAL_DATA = re.compile(rb"\nSubject: DON'T DELETE THIS MESSAGE -- FOLDER INTERNAL DATA")
_ESCAPED = re.compile(rb"\n>(>*From )")


def is_mbox(head: bytes) -> bool:
    return _FIRST_LINE.match(head.removeprefix(BYTE_ORDER_MARK)) is not None


def has_several_mails(raw: bytes) -> bool:
    """Tells an mbox from one mail with a "From " line, even if that mail quotes a patch."""
    if not is_mbox(raw[:_LONGEST_SEPARATOR]):
        return False
    is_series = _PATCH.match(raw)
    later = _separator_for(raw).finditer(raw, raw.index(b"From "))
    return any(is_series or not _PATCH.match(raw, found.start() + 1) for found in later)


def split_mbox(file: BufferedIOBase, max_bytes: int) -> Iterator[bytes | InputError]:
    """Yields each mail with its "From " line, or an error in place of one that is too large."""
    pending, searched, oversized = bytearray(), 0, False

    def finished(mail: bytearray) -> bytes | InputError:
        if oversized:
            return too_large(max_bytes)
        # A blank line after each mail belongs to the mbox.
        blank = 2 if mail.endswith(b"\n\r\n") else mail.endswith(b"\n\n")
        raw = bytes(mail[: len(mail) - blank])
        if cause := _why_left_out(raw):
            return LeftOutError(cause)
        return _ESCAPED.sub(rb"\n\1", raw) if b">From " in raw else raw

    separator = None
    for block in _blocks(file):
        separator = separator or _separator_for(block)
        pending += block
        start = 0
        for end in [found.start() + 1 for found in separator.finditer(pending, searched)]:
            if oversized or pending[start:end].removeprefix(BYTE_ORDER_MARK).strip():
                yield finished(pending[start:end])
            start, oversized = end, False
        del pending[:start]
        if len(pending) > max_bytes + _LONGEST_SEPARATOR:
            del pending[:-_LONGEST_SEPARATOR]
            oversized = True
        searched = max(0, len(pending) - _LONGEST_SEPARATOR)
    yield finished(pending)


def _why_left_out(raw: bytes) -> str | None:
    head = _BLANK_LINE.split(raw[:_MARKED_BYTES], 1)[0]
    # Thunderbird puts its own header first, above any that the mail came with.
    if (status := _STATUS.search(head)) and int(status[1], 16) & _EXPUNGED:
        return "left out: Thunderbird has marked this mail as deleted"
    return "left out: this is the folder's internal data" if _INTERNAL_DATA.search(head) else None


def _separator_for(head: bytes) -> re.Pattern[bytes]:
    return _SEPARATOR if _FIRST_LINE_TIMED.match(head) else _UNTIMED_SEPARATOR


def _blocks(file: BufferedIOBase) -> Iterator[bytes]:
    """Yields blocks, with the first line whole. Unlike `read`, `read1` loses nothing of a cut file."""
    block = b""
    while more := file.read1(_BLOCK_BYTES):
        block += more
        if b"\n" in block.removeprefix(BYTE_ORDER_MARK).lstrip() or len(block) > _LONGEST_SEPARATOR:
            break
    ends_lines_with_cr = b"\n" not in block
    while block:
        yield block.replace(b"\r", b"\n") if ends_lines_with_cr else block
        block = file.read1(_BLOCK_BYTES)
