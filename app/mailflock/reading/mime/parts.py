"""Lists a mail's MIME parts, depth first and within the limits, at a cost that its structure cannot raise."""

import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from itertools import repeat
from typing import NamedTuple
from urllib.parse import unquote

from fast_mail_parser import DecodeError, ParseError, PyLazyMimePart, parse_email_tree

from mailflock.reading.limits import (
    MAX_HEAD_BYTES,
    MAX_HEADER_CHARS,
    MAX_NESTING,
    MAX_PARTS,
    MAX_SEARCHED_BYTES,
)
from mailflock.reading.mime.headers import split_head
from mailflock.reading.mime.screen import is_harmless

_BOUNDARY = re.compile(r';\s*+boundary(\*\d+)?(\*)?\s*+=\s*+(?:"([^"]*)"|([^;]*))', re.IGNORECASE)
_USED_BOUNDARY = re.compile(rb"\n--([ -~]{1,100}+)[ \t\r]*+\n(?:content-|mime-version)", re.IGNORECASE)


class Part(NamedTuple):
    depth: int
    content_type: str
    headers: Mapping[str, list[str]]
    declared: str
    """This is the whole value of its Content-Type header."""
    encoding: str
    head: PyLazyMimePart
    """This node has the disposition and the file name, and `body` has the content."""
    body: PyLazyMimePart
    has_junk: bool = False
    """Its base64 has junk in it or a list's footer after it, so `body` has it undecoded."""


def mended_parts_of(raw: bytes) -> list[Part]:
    """Returns the parts, also those with a wrongly declared boundary or no blank line below their head."""
    with suppress(ParseError):
        if not _are_broken(parts := parts_of(raw)):
            return parts
    return _taken_apart(raw, mends=True)


def _are_broken(parts: list[Part]) -> bool:
    """Says whether a multipart has no parts, or the parser has taken the start of a body for a header."""
    for part, following in zip(parts, [*parts[1:], None], strict=True):
        if part.content_type.startswith("multipart/") and not (following and following.depth > part.depth):
            return True
        for name, values in part.headers.items() if part.depth else ():
            if not values[0] and len(name) > 40:
                return True
    return False


def parts_of(raw: bytes) -> list[Part]:
    """Returns the parts as they are declared, with an enclosed mail as one. Raises `ParseError`."""
    if not is_harmless(raw):
        return _taken_apart(raw, mends=False)
    parts: list[Part] = []
    waiting = [(parse_email_tree(raw, mode="lazy"), 0)]
    while waiting and len(parts) < MAX_PARTS:
        node, depth = waiting.pop()
        parts.append(part := _part_of(node, depth))
        # The parser ends even a quoted boundary at a semicolon, and then misses the text.
        if part.content_type.startswith("multipart/") and ";" in (_boundary(part.declared) or ""):
            return _taken_apart(raw, mends=False)
        if _has_broken_base64(part):
            return _taken_apart(raw, mends=False)
        if depth < MAX_NESTING and not node.is_message:
            waiting += zip(reversed(node.children), repeat(depth + 1))
    return parts


def _part_of(node: PyLazyMimePart, depth: int) -> Part:
    headers = node.headers
    # In reverse, the first of the spellings of a name wins.
    first = dict(zip(map(str.lower, reversed(headers)), reversed(headers.values()), strict=True))
    declared = first.get("content-type", [""])[0][:MAX_HEADER_CHARS]
    encoding = first.get("content-transfer-encoding", [""])[0][:MAX_HEADER_CHARS]
    return Part(depth, node.content_type, headers, declared, encoding, node, node)


def _taken_apart(raw: bytes, *, mends: bool) -> list[Part]:
    """Returns the parts, depth first. The parser never sees a body together with its type."""
    # A head of the greatest size leaves as much again for all the others.
    parts, room_for_heads, room_to_search = list[Part](), 2 * MAX_HEAD_BYTES, MAX_SEARCHED_BYTES
    levels = [(iter([(0, len(raw))]), "text/plain")]
    while levels and len(parts) < MAX_PARTS and room_for_heads >= 0:
        (spans, usual_type), depth = levels[-1], len(levels) - 1
        if not (span := next(spans, None)):
            levels.pop()
            continue
        (lines, start), end = split_head(raw, *span, outermost=mends or not depth), span[1]
        room_for_heads -= len(lines)
        part = _part_of(parse_email_tree(lines + b"\n", mode="lazy"), depth)
        content_type = part.content_type if part.declared else usual_type
        if not content_type.startswith("multipart/"):
            parts.append(_with_body(part._replace(content_type=content_type), memoryview(raw)[start:end]))
            continue
        parts.append(part)
        end = min(end, start + max(room_to_search, MAX_HEAD_BYTES)) if depth else end
        room_to_search -= end - start
        # Each further part gets less, so that all together get a few times what the first does.
        room_to_mend = MAX_HEAD_BYTES // len(parts) if mends else 0
        if depth < MAX_NESTING and (delimiter := _delimiter(part, raw, start, end, room_to_mend)):
            usual_type = "message/rfc822" if content_type == "multipart/digest" else "text/plain"
            levels.append((_spans(raw, start, end, delimiter), usual_type))
    return parts


def _with_body(part: Part, body: memoryview) -> Part:
    encoding = b"8bit" if part.has_junk else re.sub(rb"[\r\n]", b"?", part.encoding.encode())
    labelled = b"Content-Transfer-Encoding: %b\n\n" % encoding + body
    part = part._replace(body=parse_email_tree(labelled, mode="lazy"))
    return _with_body(part._replace(has_junk=True), body) if _has_broken_base64(part) else part


def _has_broken_base64(part: Part) -> bool:
    """Tries to decode a part that is in base64. The parser keeps the result."""
    try:
        _ = part.body.content if part.encoding.lower() == "base64" else None
    except DecodeError:
        return True
    return False


def _delimiter(part: Part, raw: bytes, start: int, end: int, room_to_mend: int) -> bytes | None:
    """Returns what stands before each part. If the declared one is not used, it looks so far for another."""
    boundary = _boundary(part.declared)
    if room_to_mend and (boundary is None or raw.find(b"\n--" + boundary.encode(), start - 1, end) < 0):
        used = _USED_BOUNDARY.search(raw, start - 1, min(end, start + room_to_mend))
        boundary = used[1].decode().rstrip() if used else None
    return None if boundary is None else b"\n--" + boundary.encode()


def _boundary(content_type: str) -> str | None:
    """Returns the declared boundary. RFC 2231 lets it come in numbered pieces, and with percent signs."""
    pieces = {}
    for number, is_escaped, quoted, bare in _BOUNDARY.findall(content_type):
        piece = quoted or bare.strip()
        pieces[number] = unquote(piece.split("'", 2)[-1]) if is_escaped else piece
    return pieces.get("", "".join(map(pieces.__getitem__, sorted(pieces)))) if pieces else None


def _spans(raw: bytes, start: int, end: int, delimiter: bytes) -> Iterator[tuple[int, int]]:
    at = raw.find(delimiter, start - 1, end)
    while at >= 0 and (start := raw.find(b"\n", at + len(delimiter), end) + 1):
        at = raw.find(delimiter, start - 1, end)
        # The line end before a delimiter belongs to it.
        yield start, end if at < 0 else max(start, at - raw.endswith(b"\r", start, at))
        if raw.startswith(b"--", at + len(delimiter), end):
            return
