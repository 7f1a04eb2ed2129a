"""Finds where the head of a mail or part ends, and cuts it to what is safe to parse."""

import re
from itertools import islice

from mailflock.kernel import native
from mailflock.reading import limits

# The parser lets a mail's body, though not a part's, start at the first line that is no header.
_NO_HEADER = re.compile(rb"\n(?![ \t]|(?!--)[^\n:]*+:)")
# Past this much of a head, only a blank line ends it.
_SEARCHED_BYTES = 4 * limits.MAX_HEAD_BYTES
_HEADER = re.compile(rb"[^\n]++(?>\n[ \t][^\n]*+)*+")
# The space before an encoded word or after a comma, where a line end would not change the value.
_FOLDABLE = re.compile(rb" (?<![\s:] )(?:(?==\?[\w-]{1,40}\?[BbQq]\?)|(?<=, )(?=\S))")
# Looked for past the limits too, so that padding the head does not hide the mail.
_ESSENTIAL = (b"from", b"subject", b"content-type", b"content-transfer-encoding", b"content-disposition")


def split_head(raw: bytes, start: int, end: int, *, outermost: bool) -> tuple[bytes, int]:
    """Returns the headers of `raw[start:end]` within the limits, and where its body starts."""
    has_none = raw.startswith((b"\n", b"\r\n"), start, end)
    head_end = start if has_none else _end_of_head(raw, start, end, outermost=outermost)
    blank = 2 if raw.startswith(b"\r\n", head_end, end) else raw.startswith(b"\n", head_end, end)
    return b"".join(_headers(raw, start, head_end)), head_end + blank


def _end_of_head(raw: bytes, start: int, end: int, *, outermost: bool) -> int:
    if outermost:
        # This search stops at the end of a line, as half of one may look like no header.
        line_end = raw.find(b"\n", start + _SEARCHED_BYTES, end)
        stop = end if line_end < 0 else line_end + 1
        if (found := _NO_HEADER.search(raw, start, stop)) and found.end() < stop:
            return found.end()
    blank = native.blank_line_in(raw, start, end)
    return end if blank < 0 else blank + 1


def _headers(raw: bytes, start: int, end: int) -> list[bytes]:
    kept, room = [], limits.MAX_HEAD_BYTES
    for found in islice(_HEADER.finditer(raw, start, end), limits.MAX_HEADERS):
        header = _shortened(found, limits.MAX_HEADER_BYTES)
        room -= len(header)
        if room < 0:
            break
        kept.append(header)
        start = found.end()
    rest = raw[start:end].lower()
    for name in _ESSENTIAL:
        if (at := rest.find(b"\n%b:" % name) + 1) and (late := _HEADER.match(raw, start + at, end)):
            kept.append(_shortened(late, limits.MAX_ENCODED_LINE_BYTES))
    return kept


def _shortened(found: re.Match[bytes], limit: int) -> bytes:
    header = found.string[found.start() : min(found.end(), found.start() + limit)]
    marks = header.count(b"=?")
    if marks > limits.MAX_ENCODED_WORDS_A_LINE or (marks and len(header) > limits.MAX_ENCODED_LINE_BYTES):
        # Folding first keeps all of a subject or address list that came on one line.
        lines = _FOLDABLE.sub(b"\n ", header).split(b"\n")
        header = b"\n".join(map(_shortened_line, lines))
    return header.removesuffix(b"\n") + b"\n"


def _shortened_line(line: bytes) -> bytes:
    pieces = line[: limits.MAX_ENCODED_LINE_BYTES].split(b"=?")
    return b"=?".join(pieces[: limits.MAX_ENCODED_WORDS_A_LINE + 1])
