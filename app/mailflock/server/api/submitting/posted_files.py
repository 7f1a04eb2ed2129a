"""The body of a bulk post, an mbox or JSON Lines, as submissions."""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime
from io import BufferedIOBase
from itertools import islice

from mailflock.errors import InputError
from mailflock.pipeline.submission import Submission
from mailflock.reading.limits import MAX_HEAD_BYTES, too_large
from mailflock.reading.mailboxes.mbox import BYTE_ORDER_MARK, is_mbox, split_mbox
from mailflock.reading.mime.parse import parse_mail
from mailflock.server.api.submitting.posted_mail import from_json, require_line_ends
from mailflock.server.service import json_room

_HEAD_BYTES = 64 * 1024
_BLANK_LINE = re.compile(rb"\n\r?\n")


def from_bulk(
    file: BufferedIOBase, max_mail_bytes: int, key: str | None
) -> Iterator[Submission | InputError]:
    """Raises at once if the file is neither an mbox nor JSON Lines. Each mail gets a key of its own."""
    head = file.read(_HEAD_BYTES)
    file.seek(0)
    if is_mbox(head):
        require_line_ends(head)
        return (
            Submission(raw, idempotency_key=key and f"{key}#{at}") if isinstance(raw, bytes) else raw
            for at, raw in enumerate(split_mbox(file, max_mail_bytes))
        )
    _require_json_lines(head.removeprefix(BYTE_ORDER_MARK))
    return (
        _on_line(number, from_json(line, key and f"{key}#{at}") if line else too_large(max_mail_bytes))
        for at, (number, line) in enumerate(_lines(file, json_room(max_mail_bytes)))
    )


def timed_by_headers(item: Submission | InputError) -> Submission | InputError:
    """Leaves a mail as it is if it was given a time, or if its headers have none."""
    if isinstance(item, Submission) and item.received_at is None:
        blank = _BLANK_LINE.search(item.raw, 0, MAX_HEAD_BYTES)
        with suppress(InputError):  # The detector will report it.
            if time := parse_mail(item.raw[: blank.end() if blank else MAX_HEAD_BYTES]).time:
                return replace(item, received_at=datetime.fromtimestamp(time, UTC))
    return item


def _require_json_lines(head: bytes) -> None:
    lines = list(islice(filter(None, map(bytes.strip, head.splitlines())), 10))
    if not lines:
        raise InputError("the body is empty")
    is_spread = lines[0] == b"{" or (
        lines[0].startswith(b"{") and lines[0].endswith(b",") and b"".join(lines[1:2]).startswith(b'"')
    )
    if is_spread or lines[0].startswith(b"["):
        found = "a JSON object on several lines" if is_spread else "a JSON array"
        raise InputError(f"the body is {found}; send JSON Lines, with one whole object on each line")
    if not any(line.startswith(b"{") for line in lines):
        raise InputError('the body is neither an mbox, which starts with "From ", nor JSON Lines')


def _lines(file: BufferedIOBase, limit: int) -> Iterator[tuple[int, bytes | None]]:
    """Those that are not blank, with their numbers; None for one that is too long."""
    for number, line in enumerate(iter(lambda: file.readline(limit + 1), b""), 1):
        if len(line) > limit:
            rest = line
            while rest and not rest.endswith(b"\n"):
                rest = file.readline(limit)
            yield number, None
        elif line.strip():
            yield number, line.rstrip()


def _on_line(number: int, item: Submission | InputError) -> Submission | InputError:
    if isinstance(item, Submission):
        return item
    # The JSON parser saw this line alone.
    return type(item)(f"line {number}: {str(item).replace(' at line 1 column ', ' at column ')}")
