"""A mail's main picture, reduced to what survives the noise that spammers add to each copy."""

import io
import re
from collections.abc import Callable, Mapping, Sequence
from itertools import islice
from typing import IO, NamedTuple

from PIL import GifImagePlugin, Image, ImageChops, ImageFile, JpegImagePlugin, PngImagePlugin

from mailflock.reading.code_signs import may_have_code
from mailflock.reading.limits import MAX_JPEG_SCANS, MAX_PICTURE_READS, MAX_PIXELS
from mailflock.reading.mail import Attachment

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


class Picture(NamedTuple):
    width: int = 0
    height: int = 0
    file_bytes: int = 0
    thumbnail: bytes = bytes(THUMBNAIL_SIDE**2)
    """Grey values; all zero if the pixels could not be read."""
    detail: bytes = bytes(DETAIL_SIDE**2)
    """Where the edges are. Lines of text show here whatever their colours and ground."""
    encoding: tuple[bytes, ...] = ()
    """The choices of the program that saved it."""
    may_be_code: bool = False
    """Whether it is worth the milliseconds that looking for a QR code takes."""


class _RationedFile(io.BytesIO):
    _reads = 0

    def read(self, size: int | None = -1, /) -> bytes:
        self._reads += 1
        if self._reads > MAX_PICTURE_READS:
            raise ValueError("the picture has too many chunks")
        return super().read(size)


def is_picture(content: bytes) -> bool:
    return content[:3] in _DECODERS


def largest_picture(attachments: Sequence[Attachment], decoded: Mapping[bytes, Picture]) -> Picture:
    content = max((each.content for each in attachments if is_picture(each.content)), key=len, default=None)
    return Picture() if content is None else decoded.get(content) or picture_of(content)


def picture_of(content: bytes, *, only_square: bool = False) -> Picture:
    """With `only_square`, the pixels of any other are not read."""
    width = height = 0
    # A small file cannot have many chunks, and is spared the counting.
    file = _RationedFile(content) if len(content) > 10 * MAX_PICTURE_READS else io.BytesIO(content)
    try:
        with _DECODERS[content[:3]](file) as image:
            width, height = image.size
            is_square = max(width, height) < _SQUARE * min(width, height)
            if (
                (is_square or not only_square)
                and width * height <= MAX_PIXELS
                and not _has_too_many_scans(content)
            ):
                encoding = _encoding(content, image)
                image.draft("L", (_SAMPLES // 3, _SAMPLES // 3))
                image.info.pop("transparency", None)
                _load_what_there_is(image)
                # Averaging a sample of the pixels is as good as averaging all, and much cheaper.
                grey = image.resize((_SAMPLES, _SAMPLES), Image.Resampling.NEAREST).convert("L")
                if len(set(grey.getextrema())) == 1:  # Two blank or wholly unreadable pictures are no match.
                    return Picture(width, height, len(content), encoding=encoding)
                thumbnail = grey.reduce(_SAMPLES // THUMBNAIL_SIDE)
                edges = ImageChops.difference(grey, ImageChops.offset(grey, 1, 1))
                detail = edges.reduce(_SAMPLES // DETAIL_SIDE)
                views = thumbnail.tobytes(), detail.tobytes()
                may_be_code = may_have_code(grey, edges, is_square=is_square)
                return Picture(width, height, len(content), *views, encoding, may_be_code)
    except Exception:  # Pillow's decoders raise many kinds of error on broken files.
        pass
    return Picture(width, height, len(content))


def _load_what_there_is(image: ImageFile.ImageFile) -> None:
    """Mail readers show a damaged picture as far as it goes, and spammers damage theirs on purpose."""
    try:
        image.load()
    except OSError:
        image.tile = []


def _has_too_many_scans(content: bytes) -> bool:
    return content.startswith(b"\xff") and any(islice(_JPEG_SCAN.finditer(content), MAX_JPEG_SCANS, None))


def _encoding(content: bytes, image: Image.Image) -> tuple[bytes, ...]:
    # After the signature: GIF's palette flags and ground, PNG's depth and colour type, JPEG's first table.
    settings = {b"GIF": (content[10:11], content[11:16]), b"\x89PN": (content[24:29], content[37:41])}
    return (
        content[:6],
        *settings.get(content[:3], (content[6:20], content[20:60])),
        " ".join([image.mode, *sorted(map(str, image.info))]).encode(errors="replace"),
    )
