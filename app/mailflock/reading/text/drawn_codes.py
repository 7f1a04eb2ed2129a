"""Turns a QR code that is drawn with table cells or block characters into a picture, as a camera sees it."""

import io
import re
from collections.abc import Callable

from PIL import Image, ImageOps

from mailflock.reading.limits import MAX_CODE_SIDE, MAX_OPENED_FILES
from mailflock.reading.mail import Attachment

# The smallest code has 21 rows. Each has several cells, even if those of one colour are merged.
LEAST_CELLS = 150
_LEAST_SIDE, _CORNER, _MARGIN, _SCALE = 21, 7, 4, 4
_EMPTY_CELL = r"<td[^<>]*+>(?>\s|&nbsp;|&#160;)*+(?:</td>\s*+)?"
_TABLE = re.compile(rf"(?><tr[^<>]*+>\s*+(?>{_EMPTY_CELL})++(?:</tr>\s*+)?){{{_LEAST_SIDE},}}+")
_CELL = re.compile(r"<td([^<>]*+)>")
_PAINT = re.compile(r"""(?:bgcolor|background(?:-color)?|class)\s*+[=:]["'\s]*+([^;"'\s]++)""")
_SPAN = re.compile(r"""colspan=["']?(\d{1,3})""")
_BLOCK_LINES = re.compile(r"(?m)(?>^[ \xa0░]*+[█▀▄][█▀▄ \xa0░]*+(?:\n\n?|\Z)){11,}+")


def without_drawn_tables(markup: str) -> tuple[str, list[Attachment]]:
    """Returns the markup without the rows that draw QR codes, and a picture of each code."""
    return _without(_TABLE, _ink_of_cells, markup)


def without_drawn_blocks(text: str) -> tuple[str, list[Attachment]]:
    """Returns the text without the lines that draw QR codes, and a picture of each code."""
    return _without(_BLOCK_LINES, _ink_of_blocks, text)


def _without(
    drawing: re.Pattern[str], ink_of: Callable[[str], list[bytes]], text: str
) -> tuple[str, list[Attachment]]:
    pictures = []

    def taken(found: re.Match[str]) -> str:
        if not (picture := _picture_of(ink_of(found[0]))):
            return found[0]
        pictures.append(Attachment("image/png", "", picture))
        return ""

    return drawing.sub(taken, text, MAX_OPENED_FILES), pictures


def _ink_of_cells(rows: str) -> list[bytes]:
    """Returns a byte for each square, which is 1 if it is painted like the first, in whatever colour."""
    first, ink = None, []
    for row in rows.split("<tr")[1 : MAX_CODE_SIDE + 1]:
        line = b""
        for cell in _CELL.findall(row)[:MAX_CODE_SIDE]:
            paint, span = _PAINT.findall(cell), _SPAN.search(cell)
            first = paint if first is None else first
            line += bytes([paint == first]) * (int(span[1]) if span else 1)
        ink.append(line[:MAX_CODE_SIDE])
    return ink


def _ink_of_blocks(lines: str) -> list[bytes]:
    """Returns a byte for each half of each character, upper and lower, which is 1 if it is filled."""
    rows = [line[: 2 * MAX_CODE_SIDE] for line in lines.split("\n") if line][:MAX_CODE_SIDE]
    return [bytes(map(filled.__contains__, row)) for row in rows for filled in ("█▀", "█▄")]


def _picture_of(ink: list[bytes]) -> bytes:
    """Returns the squares as a PNG file, or nothing if they lack the top corners of a QR code."""
    width = max(map(len, ink))
    image = Image.frombytes("L", (width, len(ink)), b"".join([row.ljust(width, b"\0") for row in ink]))
    image = image.point([0, *[255] * 255])
    image = image.crop(image.getbbox())
    # A top row that is all ink is the margin, and then the ink is the light colour.
    if all(image.tobytes()[: image.width]):
        image = ImageOps.invert(image)
        image = image.crop(image.getbbox())
    top, side = image.tobytes()[: image.width], min(image.size)
    if side < _LEAST_SIDE or all(top) or not all(top[:_CORNER] + top[-_CORNER:]):
        return b""
    image = ImageOps.invert(image).resize((_SCALE * side, _SCALE * side), Image.Resampling.NEAREST)
    ImageOps.expand(image, _SCALE * _MARGIN, 255).save(file := io.BytesIO(), "PNG", compress_level=1)
    return file.getvalue()
