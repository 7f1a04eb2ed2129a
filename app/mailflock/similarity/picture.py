"""A mail's main picture, reduced to what survives the noise that spammers add to each copy."""

import io
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import IO

from PIL import GifImagePlugin, Image, JpegImagePlugin, PngImagePlugin

from mailflock.mail.limits import MAX_PIXELS
from mailflock.mail.message import Attachment

THUMBNAIL_SIDE = 6
_SAMPLES = 16
# Chosen by content, as mail readers do. No other decoder ever sees hostile bytes.
_DECODERS: dict[bytes, Callable[[IO[bytes]], Image.Image]] = {
    b"GIF": GifImagePlugin.GifImageFile,
    b"\xff\xd8\xff": JpegImagePlugin.JpegImageFile,
    b"\x89PN": PngImagePlugin.PngImageFile,
}


@dataclass(frozen=True, slots=True)
class Picture:
    width: int = 0
    height: int = 0
    file_bytes: int = 0
    thumbnail: bytes = bytes(THUMBNAIL_SIDE**2)
    """Grey values; all zero if the pixels could not be read."""


def largest_picture(attachments: Sequence[Attachment]) -> Picture:
    content = max((a.content for a in attachments if a.content[:3] in _DECODERS), key=len, default=None)
    if content is None:
        return Picture()
    width = height = 0
    try:
        with _DECODERS[content[:3]](io.BytesIO(content)) as image:
            width, height = image.size
            if width * height <= MAX_PIXELS:
                image.draft("L", (THUMBNAIL_SIDE, THUMBNAIL_SIDE))
                image.info.pop("transparency", None)
                # Averaging a sample of the pixels is as good as averaging all, and much cheaper.
                sample = image.resize((THUMBNAIL_SIDE * _SAMPLES,) * 2, Image.Resampling.NEAREST)
                grey = sample.convert("L").reduce(_SAMPLES)
                return Picture(width, height, len(content), grey.tobytes())
    except Exception:  # Pillow's decoders raise many kinds of error on broken files.
        pass
    return Picture(width, height, len(content))
