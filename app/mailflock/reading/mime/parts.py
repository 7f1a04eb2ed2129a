"""A mail's MIME parts, depth first and within the limits, at a cost that its structure cannot raise."""

import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from typing import NamedTuple
from urllib.parse import unquote

from fast_mail_parser import ParseError, PyLazyMimePart, parse_email_tree

from mailflock.reading.limits import MAX_HEAD_BYTES, MAX_NESTING, MAX_PARTS
from mailflock.reading.mime.headers import Headers, header_value, split_head
from mailflock.reading.mime.screen import is_harmless

_BOUNDARY = re.compile(r';\s*+boundary(\*\d+)?(\*)?\s*+=\s*+(?:"([^"]*)"|([^;]*))', re.IGNORECASE)
_USED_BOUNDARY = re.compile(rb"\n--([ -~]{1,100}?)[ \t\r]*+\n(?:content-|mime-version)", re.IGNORECASE)


class Part(NamedTuple):
    depth: int
    content_type: str
    head: PyLazyMimePart
    """Has the disposition and file name."""
    headers: Headers
    """The parser builds these anew each time that it is asked."""
    body: PyLazyMimePart
    """Has the content."""


def mended_parts_of(raw: bytes) -> list[Part]:
    """Also finds parts whose boundary is declared wrongly or not at all, or that lack a blank line."""
    with suppress(ParseError):
        parts = parts_of(raw)
        if not any(map(_is_broken, parts, [*parts[1:], None])):
            return parts
    return _taken_apart(raw, mends=True)


def _is_broken(part: Part, following: Part | None) -> bool:
    if part.content_type.startswith("multipart/") and not (following and following.depth > part.depth):
        return True
    # The parser has taken the start of a part's body for a header.
    return bool(part.depth) and any(not values[0] and len(name) > 40 for name, values in part.headers.items())


def parts_of(raw: bytes) -> list[Part]:
    """An enclosed mail is one part. Raises the parser's `ParseError`."""
    if is_harmless(raw):
        parts = list(islice(_walk(parse_email_tree(raw, mode="lazy"), 0), MAX_PARTS))
        # The parser ends even a quoted boundary at a semicolon, and then misses the text.
        multiparts = (part.headers for part in parts if part.content_type.startswith("multipart/"))
        if not any(";" in (_boundary(header_value(each, "content-type")) or "") for each in multiparts):
            return parts
    return _taken_apart(raw, mends=False)


def _taken_apart(raw: bytes, *, mends: bool) -> list[Part]:
    # A head of the greatest size leaves as much again for all the others.
    parts, room = [], 2 * MAX_HEAD_BYTES
    for part, head_bytes in islice(_take_apart(raw, 0, len(raw), 0, "text/plain", mends), MAX_PARTS):
        parts.append(part)
        room -= head_bytes
        if room < 0:
            break
    return parts


def _walk(part: PyLazyMimePart, depth: int) -> Iterator[Part]:
    yield Part(depth, part.content_type, part, part.headers, part)
    if depth < MAX_NESTING and not part.is_message:
        for child in part.children:
            yield from _walk(child, depth + 1)


def _take_apart(
    raw: bytes, start: int, end: int, depth: int, usual_type: str, mends: bool
) -> Iterator[tuple[Part, int]]:
    """Each part with the size of its head. The parser never sees a body together with its type."""
    lines, start = split_head(raw, start, end, outermost=mends or not depth)
    head = parse_email_tree(lines + b"\n", mode="lazy")
    headers = head.headers
    declared = header_value(headers, "content-type")
    content_type = head.content_type if declared else usual_type
    if not content_type.startswith("multipart/"):
        encoding = header_value(headers, "content-transfer-encoding").encode()
        label = b"Content-Transfer-Encoding: %b\n\n" % re.sub(rb"[\r\n]", b"?", encoding)
        body = parse_email_tree(label + memoryview(raw)[start:end], mode="lazy")
        yield Part(depth, content_type, head, headers, body), len(lines)
        return
    yield Part(depth, content_type, head, headers, head), len(lines)
    boundary = _boundary(declared)
    if mends and (boundary is None or raw.find(b"\n--" + boundary.encode(), start - 1, end) < 0):
        used = _USED_BOUNDARY.search(raw, start - 1, min(end, start + MAX_HEAD_BYTES))
        boundary = used[1].decode() if used else None
    if depth < MAX_NESTING and boundary is not None:
        usual_type = "message/rfc822" if content_type == "multipart/digest" else "text/plain"
        for span in _spans(raw, start, end, b"\n--" + boundary.encode()):
            yield from _take_apart(raw, *span, depth + 1, usual_type, mends)


def _boundary(content_type: str) -> str | None:
    """RFC 2231 lets it come in numbered pieces, and with a charset and percent signs."""
    pieces = {
        number: unquote((quoted or bare.strip()).split("'", 2)[-1]) if escaped else quoted or bare.strip()
        for number, escaped, quoted, bare in _BOUNDARY.findall(content_type)
    }
    return pieces.get("", "".join(pieces[number] for number in sorted(pieces))) if pieces else None


def _spans(raw: bytes, start: int, end: int, delimiter: bytes) -> Iterator[tuple[int, int]]:
    at = raw.find(delimiter, start - 1, end)
    while at >= 0 and (start := raw.find(b"\n", at + len(delimiter), end) + 1):
        at = raw.find(delimiter, start - 1, end)
        # The line end before a delimiter belongs to it.
        yield start, end if at < 0 else max(start, at - raw.endswith(b"\r", start, at))
        if raw.startswith(b"--", at + len(delimiter), end):
            return
