"""Tells, without parsing a mail, whether the native parser may be given it whole.

That parser has no limits of its own that help. It recurses for each level until the stack overflows,
keeps every part and header, decodes and parses enclosed mails, and takes time quadratic in a header
line that has "=?" in it. Parts start only after a line that starts with "--", so only the lines from
there to the next blank one need a look. A false alarm costs some time and changes no result.
"""

import re

from mailflock.kernel import native
from mailflock.reading.limits import MAX_ENCODED_LINE_BYTES

# Too short for more than about 100 levels, or for many parts or headers.
_HARMLESS_BYTES = 4096
# Nearly all real mail is within these three, and at them the parser takes some tens of milliseconds.
_BOUNDARY_LINES = 32
_HEADER_BYTES = 32 * 1024
_ENCODED_WORDS = 100

_LONG_LINE = re.compile(rb"\n[^\n]{%d,}+" % (MAX_ENCODED_LINE_BYTES + 1))
# Base64 can hide anything in an enclosed mail, and an encoded word can hide that a part is one.
_MAY_ENCLOSE_MAIL = re.compile(rb"\ncontent-type:(?>[^;\n=]*+(?:\n[ \t]|=(?!\?)))*+[^;\n=]*+=\?")


def is_harmless(raw: bytes) -> bool:
    if len(raw) <= _HARMLESS_BYTES and raw.count(b"=?") <= _ENCODED_WORDS:
        return True
    heads, start, room = [b""], 0, _HEADER_BYTES
    for _ in range(_BOUNDARY_LINES + 1):
        blank = native.blank_line_in(raw, start, start + room)
        end = blank if blank >= 0 else len(raw)
        room -= end - start
        if room < 0:
            return False
        heads.append(raw[start:end])
        start = raw.find(b"\n--", start + 1)
        if start < 0:
            return _are_harmless(b"\n".join(heads).lower())
    return False


def _are_harmless(heads: bytes) -> bool:
    if b"message/rfc822" in heads or b"multipart/digest" in heads:
        return False
    if not (encoded := heads.count(b"=?")):
        return True
    is_long = b"=?" in b"".join(_LONG_LINE.findall(heads))
    return not (encoded > _ENCODED_WORDS or is_long or _MAY_ENCLOSE_MAIL.search(heads))
