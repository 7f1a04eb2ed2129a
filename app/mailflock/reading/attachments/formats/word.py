"""Reads .docx, .doc and .rtf files, and the picture of an office file that has little else."""

import io
import re
import struct
import zipfile
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice, pairwise
from xml.etree import ElementTree

import olefile
from striprtf.striprtf import rtf_to_text

from mailflock.reading.attachments.formats.msg import mail_in_msg
from mailflock.reading.attachments.readers import PICTURE_STARTS, FileContent, combined, read_inner
from mailflock.reading.limits import (
    MAX_INNER_PICTURE_BYTES,
    MAX_MEMBERS,
    MAX_OPENED_FILES,
    MAX_TEXT_BYTES,
    MAX_UNPACKED_BYTES,
)
from mailflock.reading.links import URL
from mailflock.reading.mail import Attachment
from mailflock.reading.text.body import without_history
from mailflock.reading.text.words import unstyled

_BREAKS = {"p": "\n\n", "br": "\n", "tab": " "}
_MAX_ELEMENTS = 20_000
# In a .doc, a field's instruction stands between these two, and what the reader sees follows.
_FIELD = re.compile("\x13[^\x13-\x15]*+[\x14\x15]")
_RTF_PICTURE = re.compile(rb"[\da-fA-F\s]{1000,}+")
_PICTURE = re.compile(r"(?:^|/)(?:media|Pictures)/[^/]++$")
_TEXT_PART = re.compile(r"(?:document|sharedStrings|sheets/sheet\d++|slides/slide\d++|^content)\.xml$")
_LINK_PART = re.compile(r"/(?:document|drawing\d++|sheet\d++|slide\d++)\.xml\.rels$")
# A document that says more than a caption does is no mere frame for its picture.
_MAX_CAPTION_CHARS = 200


def read_framed_picture(archive: zipfile.ZipFile, depth: int) -> FileContent:
    """Returns the largest picture and the links of an office file, unless the file has a text of its own."""
    members = archive.infolist()[:MAX_MEMBERS]
    pictures, said = [each for each in members if _PICTURE.search(each.filename)], 0
    if not pictures:
        return FileContent()
    names = [each.filename for each in members]
    for name in filter(_TEXT_PART.search, names):
        for element in _elements(archive, name):
            if element.tag.endswith(("}t", "}v", "}p", "}span")):
                said += len((element.text or "").strip())
            if said > _MAX_CAPTION_CHARS:
                return FileContent()
    links = [
        each.get("Target", "")
        for name in filter(_LINK_PART.search, names)
        for each in _elements(archive, name)
    ]
    picture = archive.open(max(pictures, key=lambda each: each.file_size)).read(MAX_INNER_PICTURE_BYTES)
    codes = read_inner([Attachment("image/", "", picture)], depth)
    # One QR code looks like any other, so it counts as its link alone.
    is_shown = picture.startswith(PICTURE_STARTS) and not codes.codes
    return FileContent("", links + codes.links, codes=codes.codes, picture=picture if is_shown else b"")


def read_docx(archive: zipfile.ZipFile, depth: int) -> FileContent:
    text, links = [], []
    for element in _elements(archive, "word/document.xml"):
        name = element.tag.rpartition("}")[2]
        text.append((element.text or "") if name == "t" else _BREAKS.get(name, ""))
        links += URL.findall(element.text or "") if name == "instrText" else []
    names = archive.namelist()
    for name in {"word/_rels/document.xml.rels"}.intersection(names):
        links += [each.get("Target", "") for each in _elements(archive, name)]
    media = islice((name for name in names if name.startswith("word/media/")), MAX_OPENED_FILES)
    pictures = (Attachment("image/", "", archive.open(name).read(MAX_UNPACKED_BYTES)) for name in media)
    return combined([FileContent(unstyled("".join(text)), links), read_inner(pictures, depth)])


def _elements(archive: zipfile.ZipFile, name: str) -> Iterator[ElementTree.Element]:
    """Yields each element as it ends. The start of a long document is enough."""
    with archive.open(name) as part, suppress(ElementTree.ParseError):
        start = io.BytesIO(part.read(MAX_UNPACKED_BYTES))
        yield from (element for _, element in islice(ElementTree.iterparse(start), _MAX_ELEMENTS))


def read_rtf(file: Attachment, depth: int) -> FileContent:
    source = _RTF_PICTURE.sub(b"", file.content)[: MAX_TEXT_BYTES // 2].decode("latin-1")
    return FileContent(without_history(unstyled(rtf_to_text(source, errors="replace"))).replace("\n", "\n\n"))


def read_ole(file: Attachment, depth: int) -> FileContent:
    """Reads a .doc, or a mail that Outlook has attached as .msg."""
    with olefile.OleFileIO(file.content.ljust(olefile.MINIMAL_OLEFILE_SIZE)) as storage:
        if not storage.exists("WordDocument"):
            return read_inner([Attachment("message/rfc822", "", mail_in_msg(file.content))], depth)
        document = storage.openstream("WordDocument").read()
        (flags,) = struct.unpack_from("<H", document, 0x0A)
        if flags & 0x100:  # Encrypted.
            return FileContent()
        text = "".join(_pieces(document, storage.openstream("1Table" if flags & 0x200 else "0Table").read()))
    links = [link for field in _FIELD.findall(text) for link in URL.findall(field)]
    return FileContent(unstyled(re.sub("[\r\x07]", "\n\n", _FIELD.sub("", text).replace("\x15", ""))), links)


def _pieces(document: bytes, table: bytes) -> Iterator[str]:
    """Yields the pieces of the text by the piece table, as in [MS-DOC] section 2.4.1."""
    (at,) = struct.unpack_from("<I", document, 0x1A2)
    while table[at] == 1:
        at += 3 + int.from_bytes(table[at + 1 : at + 3], "little")
    count = (int.from_bytes(table[at + 1 : at + 5], "little") - 4) // 12
    edges = struct.unpack_from(f"<{count + 1}I", table, at + 5)
    for number, (start, end) in enumerate(islice(pairwise(edges), MAX_MEMBERS)):
        (place,) = struct.unpack_from("<I", table, at + 5 + 4 * len(edges) + 8 * number + 2)
        length, is_narrow = min(end - start, MAX_TEXT_BYTES // 8), place & 1 << 30
        place = (place ^ is_narrow) // 2 if is_narrow else place
        width, codec = (1, "cp1252") if is_narrow else (2, "utf-16-le")
        yield document[place : place + length * width].decode(codec, "replace")
