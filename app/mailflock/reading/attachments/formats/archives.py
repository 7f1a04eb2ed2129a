"""Reads the names in an archive. Its members are not unpacked, unless it is an office file or an .svgz."""

import gzip
import io
import re
import tarfile
import zipfile
from collections.abc import Iterable
from itertools import filterfalse, islice

from mailflock.reading.attachments.formats.texts import read_markup
from mailflock.reading.attachments.formats.word import read_docx, read_framed_picture
from mailflock.reading.attachments.readers import FileContent, combined
from mailflock.reading.limits import MAX_MEMBERS, MAX_UNPACKED_BYTES
from mailflock.reading.mail import Attachment

# Every camera names its pictures alike, and so does every office program the parts of its files.
_SAYS_NOTHING = re.compile(
    r"\.(?:jpe?g|heic|png|gif|mov|mp4|xml|rels)$|^__MACOSX/|\.DS_Store$|/$", re.IGNORECASE
)
_START_BYTES = 8192
_DOCUMENT_PARTS = {"[Content_Types].xml", "mimetype"}


def read_zip(file: Attachment, depth: int) -> FileContent:
    with zipfile.ZipFile(io.BytesIO(file.content)) as archive:
        names = archive.namelist()
        if "word/document.xml" in names:
            return combined([read_docx(archive, depth), read_framed_picture(archive, depth)])
        return _listing(names) if _DOCUMENT_PARTS.isdisjoint(names) else read_framed_picture(archive, depth)


def read_tar(file: Attachment, depth: int) -> FileContent:
    if file.content.startswith(b"\x1f\x8b"):
        with gzip.open(io.BytesIO(file.content)) as unpacked:
            # A tar's first header is padded with zeros.
            if b"\0" not in (start := unpacked.read(_START_BYTES)) and b"<svg" in start:
                drawing = start + unpacked.read(MAX_UNPACKED_BYTES)
                return read_markup(Attachment("image/svg+xml", "", drawing), depth)
    with tarfile.open(fileobj=io.BytesIO(file.content)) as archive:
        return _listing(member.name for member in archive)


def _listing(names: Iterable[str]) -> FileContent:
    return FileContent("\n".join(filterfalse(_SAYS_NOTHING.search, islice(names, MAX_MEMBERS))))
