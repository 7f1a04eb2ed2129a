"""Reduces a picture to what survives the noise that spammers add to each copy."""

import io
import re
from collections.abc import Callable
from contextlib import suppress
from itertools import islice
from typing import IO, NamedTuple

import numpy as np
from PIL import GifImagePlugin, Image, ImageChops, ImageFile, JpegImagePlugin, PngImagePlugin

from mailflock.reading.limits import MAX_JPEG_SCANS, MAX_PICTURE_READS, MAX_PIXELS

THUMBNAIL_SIDE = 6
DETAIL_SIDE = 8
_SAMPLES = 96
_SQUARE = 1.3
# Chosen by content, as mail readers do. No other decoder ever sees hostile bytes.
_DECODERS: dict[bytes, Callable[[IO[bytes]], ImageFile.ImageFile]] = {
    b"GIF": GifImagePlugin.GifImageFile,
    b"\xff\xd8\xff": JpegImagePlugin.JpegImageFile,
    b"\x89PN": PngImagePlugin.PngImageFile,
}
# The marker with the only lengths that libjpeg takes, as the marker alone also occurs in metadata.
_JPEG_SCAN = re.compile(rb"\xff\xda\x00[\x08\x0a\x0c\x0e][\x01-\x04]")
# Of the 96 samples a side. Two patches in a row must show it, so a code has to take a quarter of each side.
_PATCH = 8
_MIDDLE = np.s_[4:8, 4:8]
# The mean step between neighbouring samples. A code that fills the picture has large squares, and so few.
_SOFT, _SHARP = 12, 56


class Picture(NamedTuple):
    width: int = 0
    height: int = 0
    file_bytes: int = 0
    thumbnail: bytes = bytes(THUMBNAIL_SIDE**2)
    """These grey values are all zero if the pixels could not be read."""
    detail: bytes = bytes(DETAIL_SIDE**2)
    """This says where the edges are. Lines of text show here whatever their colours and ground."""
    encoding: tuple[bytes, ...] = ()
    """These are the choices of the program that saved it."""
    may_be_code: bool = False
    is_square: bool = False


class _RationedFile(io.BytesIO):
    _reads = 0

    def read(self, size: int | None = -1, /) -> bytes:
        self._reads += 1
        if self._reads > MAX_PICTURE_READS:
            raise ValueError("the picture has too many chunks")
        return super().read(size)


def picture_of(content: bytes, max_pixels: int = MAX_PIXELS) -> Picture:
    """Decodes a picture. Of one that is broken or has more than `max_pixels`, only the size is read."""
    width = height = 0
    # A small file cannot have many chunks, and is spared the counting.
    file = _RationedFile(content) if len(content) > 10 * MAX_PICTURE_READS else io.BytesIO(content)
    # Pillow's decoders raise many kinds of error on broken files.
    with suppress(Exception), _DECODERS[content[:3]](file) as image:
        width, height = image.size
        too_many_scans = islice(_JPEG_SCAN.finditer(content), MAX_JPEG_SCANS, None)
        if width * height <= max_pixels and not (content.startswith(b"\xff") and any(too_many_scans)):
            return _decoded(content, image)
    return Picture(width, height, len(content))


def _decoded(content: bytes, image: ImageFile.ImageFile) -> Picture:
    (width, height), encoding = image.size, _encoding(content, image)
    image.draft("L", (_SAMPLES // 3, _SAMPLES // 3))
    image.info.pop("transparency", None)
    try:
        image.load()
    except OSError:
        # Mail readers show a damaged picture as far as it goes, and spammers damage theirs on purpose.
        image.tile = []
    # Averaging a sample of the pixels is as good as averaging all, and much cheaper.
    grey = image.resize((_SAMPLES, _SAMPLES), Image.Resampling.NEAREST).convert("L")
    if len(set(grey.getextrema())) == 1:  # Two blank or wholly unreadable pictures are no match.
        return Picture(width, height, len(content), encoding=encoding)
    thumbnail = grey.reduce(_SAMPLES // THUMBNAIL_SIDE).tobytes()
    edges = ImageChops.difference(grey, ImageChops.offset(grey, 1, 1))
    detail = edges.reduce(_SAMPLES // DETAIL_SIDE).tobytes()
    is_square = max(width, height) < _SQUARE * min(width, height)
    may_be_code = _may_have_code(grey, edges, is_square=is_square)
    return Picture(width, height, len(content), thumbnail, detail, encoding, may_be_code, is_square)


def _may_have_code(grey: Image.Image, edges: Image.Image, *, is_square: bool) -> bool:
    """Looks for cheap signs of a QR code, since reading one takes milliseconds and few pictures have any.

    A code is half dark and full of edges. Text is lighter, and photos are softer.
    """
    tones, steps = np.asarray(grey.reduce(_PATCH)), np.asarray(edges.reduce(_PATCH))
    if is_square and ((steps >= _SOFT) & (tones > 40) & (tones < 210))[_MIDDLE].mean() > 0.8:
        return True
    found = (steps >= _SHARP) & (tones > 70) & (tones < 180)
    return bool((found[1:, 1:] & found[1:, :-1] & found[:-1, 1:] & found[:-1, :-1]).any())


def _encoding(content: bytes, image: Image.Image) -> tuple[bytes, ...]:
    # After the signature: GIF's palette flags and ground, PNG's depth and colour type, JPEG's first table.
    settings = {b"GIF": (content[10:11], content[11:16]), b"\x89PN": (content[24:29], content[37:41])}
    mode = " ".join([image.mode, *sorted(map(str, image.info))]).encode(errors="replace")
    return content[:6], *settings.get(content[:3], (content[6:20], content[20:60])), mode
