"""Reads the names in an archive. Its members are not unpacked, unless it is a Word file."""

import io
import re
import tarfile
import zipfile
from collections.abc import Iterable
from itertools import filterfalse, islice

from mailflock.reading.attachments.formats.word import read_docx
from mailflock.reading.attachments.readers import FileContent
from mailflock.reading.limits import MAX_MEMBERS
from mailflock.reading.mail import Attachment

# Every camera names its pictures alike, and so does every office program the parts of its files.
_SAYS_NOTHING = re.compile(
    r"\.(?:jpe?g|heic|png|gif|mov|mp4|xml|rels)$|^__MACOSX/|\.DS_Store$|/$", re.IGNORECASE
)
_DOCUMENT_PARTS = {"[Content_Types].xml", "mimetype"}


def read_zip(file: Attachment, depth: int) -> FileContent:
    with zipfile.ZipFile(io.BytesIO(file.content)) as archive:
        names = archive.namelist()
        if "word/document.xml" in names:
            return read_docx(archive, depth)
        return _listing(names) if _DOCUMENT_PARTS.isdisjoint(names) else FileContent()


def read_tar(file: Attachment, depth: int) -> FileContent:
    with tarfile.open(fileobj=io.BytesIO(file.content)) as archive:
        return _listing(member.name for member in archive)


def _listing(names: Iterable[str]) -> FileContent:
    return FileContent("\n".join(filterfalse(_SAYS_NOTHING.search, islice(names, MAX_MEMBERS))))
