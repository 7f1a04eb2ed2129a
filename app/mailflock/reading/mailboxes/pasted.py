"""Turns the source of a mail that was pasted as text back into bytes."""

import re
from contextlib import suppress

from mailflock.reading.text.charsets import encoding_named

_PART = re.compile(r"^(?=content-type:)", re.IGNORECASE | re.MULTILINE)
_BLANK_LINE = re.compile(r"\n\r?\n")
_CHARSET = re.compile(r"""charset\s{0,9}=\s{0,9}["']?([\w.:-]++)""", re.IGNORECASE)
_META = re.compile(r"<meta\s[^<>]{0,200}+", re.IGNORECASE)


def as_sent(source: str) -> bytes:
    """Returns the mail with each part's text in the charset that the part declares."""
    return b"".join(map(_encoded, _PART.split(source)))


def _encoded(part: str) -> bytes:
    start = blank.end() if (blank := _BLANK_LINE.search(part)) else len(part)
    head, body = part[:start], part[start:]
    declared = _CHARSET.search(head) or _CHARSET.search(" ".join(_META.findall(body)))
    # A part in base64 or quoted-printable is plain ASCII, and still has its bytes.
    if body.isascii() or not declared or not (encoding := encoding_named(declared[1])):
        return part.encode()
    with suppress(UnicodeError):
        return head.encode() + body.encode(encoding.codec_info.name)
    return part.replace(declared[0], declared[0].removesuffix(declared[1]) + "utf-8", 1).encode()
