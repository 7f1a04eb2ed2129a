"""The body of a bulk post, an mbox or JSON Lines, as submissions."""

from collections.abc import Iterator
from io import BufferedIOBase
from itertools import islice

from mailflock.errors import InputError
from mailflock.reading.limits import too_large
from mailflock.reading.mailboxes.mbox import BYTE_ORDER_MARK, is_mbox, split_mbox
from mailflock.server.api.submitting.posted_mail import from_json, require_line_ends
from mailflock.server.service import json_room
from mailflock.store.submission import Submission

_HEAD_BYTES = 64 * 1024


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
        _on_line(number, line, key and f"{key}#{at}", max_mail_bytes)
        for at, (number, line) in enumerate(_lines(file, json_room(max_mail_bytes)))
    )


def timed_by_headers(item: Submission | InputError) -> Submission | InputError:
    """Has a mail that was given no time take it from its headers."""
    return item._replace(received_at=item.received_at or "headers") if isinstance(item, Submission) else item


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
    """Yields the lines that are not blank, with their numbers. One that is too long is None."""
    for number, line in enumerate(iter(lambda: file.readline(limit + 1), b""), 1):
        if len(line) > limit:
            rest = line
            while rest and not rest.endswith(b"\n"):
                rest = file.readline(limit)
            yield number, None
        elif line.strip():
            yield number, line.rstrip()


def _on_line(
    number: int, line: bytes | None, key: str | None, max_mail_bytes: int
) -> Submission | InputError:
    try:
        if not line:
            raise too_large(max_mail_bytes)
        return from_json(line, key)
    except InputError as error:
        # The JSON parser saw this line alone.
        return type(error)(f"line {number}: {str(error).replace(' at line 1 column ', ' at column ')}")
