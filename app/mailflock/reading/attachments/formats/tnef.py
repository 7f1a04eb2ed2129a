"""Reads winmail.dat, in which Outlook packs a mail's body and files ([MS-OXTNEF])."""

import struct
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice

import msgspec

from mailflock.reading.attachments.formats.outlook import BODY, Properties, bodies_in
from mailflock.reading.attachments.readers import FileContent, combined, read_inner
from mailflock.reading.limits import MAX_PARTS
from mailflock.reading.mail import Attachment
from mailflock.reading.text.body import without_history

_BODY, _FILE_CONTENT, _FILE_NAME, _PROPERTIES, _CODE_PAGE = 0x800C, 0x800F, 0x8010, 0x9003, 0x9007
# The types of property whose values have a length of their own, and the sizes of those that take more than 4.
_SIZED, _WIDTHS = (0x0D, 0x1E, 0x1F, 0x102), {0x05: 8, 0x06: 8, 0x07: 8, 0x14: 8, 0x40: 8, 0x48: 16}
_MANY, _NAMED = 0x1000, 0x8000


def read_tnef(file: Attachment, depth: int) -> FileContent:
    values, files, name, page = dict[tuple[int, int], bytes](), [], "", 1252
    for kind, value in islice(_attributes(file.content), 10 * MAX_PARTS):
        if kind == _CODE_PAGE:
            page = int.from_bytes(value[:4], "little")
        elif kind == _BODY:
            values[BODY, 0x1E] = value
        elif kind == _PROPERTIES:
            with suppress(struct.error):  # Those before the damage count.
                values.update(_properties(value))
        elif kind == _FILE_NAME:
            name = value.rstrip(b"\0").decode("latin-1")
        elif kind == _FILE_CONTENT:
            files.append(Attachment("", name, value))
    body = read_inner(bodies_in(Properties(values, page))[-1:], depth)
    return combined(
        [msgspec.structs.replace(body, text=without_history(body.text)), read_inner(files, depth)]
    )


def _attributes(content: bytes) -> Iterator[tuple[int, bytes]]:
    at = 6
    while at + 9 <= len(content):
        kind, length = struct.unpack_from("<xHxxI", content, at)
        yield kind, content[at + 9 : at + 9 + length]
        at += 9 + length + 2


def _properties(packed: bytes) -> Iterator[tuple[tuple[int, int], bytes]]:
    at = 0

    def take(size: int) -> bytes:
        nonlocal at
        (value,) = struct.unpack_from(f"{size}s", packed, at)
        at += size + -size % 4
        return bytes(value)

    def number() -> int:
        return int.from_bytes(take(4), "little")

    for _ in range(number()):
        kind, name = struct.unpack("<HH", take(4))
        if name >= _NAMED:
            take(16)
            take(number() if number() else 4)
        is_sized = kind & ~_MANY in _SIZED
        for _ in range(number() if is_sized or kind & _MANY else 1):
            yield (name, kind), take(number() if is_sized else _WIDTHS.get(kind & ~_MANY, 4))
