"""Mails that are built to cost time or memory, each at about any size in bytes."""

import base64
import gzip
import struct
import tarfile
import zlib
from collections.abc import Callable
from functools import cache
from itertools import count

import numpy as np
from PIL import Image

from benchmarks import files

_MULTIPART = b"Content-Type: multipart/mixed; boundary=b\n\n"
_HTML = b"Content-Type: text/html\n\n"
_REPLY = b"In-Reply-To: <a@example.org>\n\n"
_HEAD = b"From: a@example.org\n"

Maker = Callable[[int], bytes]


def _repeated(start: bytes, piece: bytes, end: bytes = b"") -> Maker:
    return lambda size: _HEAD + start + piece * (size // len(piece)) + end


def _numbered(start: bytes, piece: bytes, end: bytes = b"") -> Maker:
    """Returns a maker that repeats a piece, with each # as a number that no other piece has."""

    def make(size: int) -> bytes:
        pieces, numbers = range(size // len(piece.replace(b"#", bytes(6)))), count(0x100000)
        return _HEAD + start + b"".join([piece.replace(b"#", b"%x" % next(numbers)) for _ in pieces]) + end

    return make


def _reopened(size: int) -> bytes:
    """Returns HTML for which a parser has to open all the unclosed elements again in each paragraph."""
    return _numbered(_HTML + b"<p>", b"<b id=#>")(size // 2) + b"<p>x" * (size // 8)


def _json(make: Maker) -> Maker:
    return lambda size: b"{" + make(size).removeprefix(_HEAD) + b"}"


def _bombs(side: int) -> Maker:
    """Returns a maker of mail with black PNGs of one bit a pixel."""

    def make(size: int) -> bytes:
        chunks = (
            b"IHDR" + struct.pack(">IIBBBBB", side, side, 1, 0, 0, 0, 0),
            b"IDAT" + zlib.compress(bytes((side // 8 + 1) * side)),
            b"IEND",
        )
        png = b"".join((len(each) - 4).to_bytes(4) + each + zlib.crc32(each).to_bytes(4) for each in chunks)
        part = b"--b\nContent-Type: image/png\nContent-Transfer-Encoding: base64\n\n"
        part += base64.encodebytes(b"\x89PNG\r\n\x1a\n" + png)
        return _HEAD + _MULTIPART + part * max(1, size // len(part))

    return make


def _attached(name: str, make: Callable[[], bytes]) -> Maker:
    """Returns a maker that attaches a file again and again. It is made only once, as some take seconds."""
    content = cache(make)

    def mail(size: int) -> bytes:
        head = f"--b\nContent-Disposition: attachment; filename={name}\nContent-Transfer-Encoding: base64\n\n"
        part = head.encode() + base64.encodebytes(content())
        return _HEAD + _MULTIPART + part * max(1, size // len(part))

    return mail


def _entities() -> bytes:
    """Returns a file with XML entities, in which each level is ten of the one below."""
    levels = "".join(f'<!ENTITY e{at + 1} "{f"&e{at};" * 10}">' for at in range(12))
    return files.zipped(
        {"word/document.xml": f'<!DOCTYPE d [<!ENTITY e0 "x">{levels}]><t>&e12;</t>'.encode()}
    )


def _endless_tar() -> bytes:
    (member := tarfile.TarInfo("a")).size = 2**32
    return gzip.compress(member.tobuf()) + gzip.compress(bytes(2**24)) * 200


HOSTILE_FILES: dict[str, Maker] = {
    "a PDF that unpacks to 400 MB": _attached(
        "a.pdf", lambda: files.pdf(files.deflated(b" " * 2**20, 400), is_packed=True)
    ),
    "a PDF of millions of shapes": _attached(
        "a.pdf", lambda: files.pdf(files.deflated(b"0 0 595 842 re f " * 10**4, 300), is_packed=True)
    ),
    "a PDF of 100,000 pages": _attached("a.pdf", lambda: files.pdf(files.typed("page"), pages=100_000)),
    "a Word file that unpacks to 100 MB": _attached("a.docx", lambda: files.docx("<w:p/>" * 17_000_000)),
    "a Word file of nested entities": _attached("a.docx", _entities),
    "a zip of 60,000 members": _attached(
        "a.zip", lambda: files.zipped({str(at): b"" for at in range(60_000)})
    ),
    "a tar that unpacks to 3 GB": _attached("a.tgz", _endless_tar),
    "a calendar of nested events": _attached(
        "a.ics", lambda: b"BEGIN:VCALENDAR\n" + b"BEGIN:VEVENT\n" * 10**5
    ),
    "a winmail.dat of endless properties": _attached(
        "w.dat", lambda: files.tnef({0x9003: b"\xff" * 4 + bytes(9 * 10**6)})
    ),
    "attached HTML of stray end tags": _attached("a.html", lambda: b"<span>" * 11_000 + b"</p>" * 16_000),
    "a 4-megapixel picture of QR codes": _attached(
        "a.png", lambda: files.saved(Image.fromarray(np.tile(np.asarray(files.code("a", 2)), (34, 34))))
    ),
}
HOSTILE: dict[str, Maker] = {
    "nested parts": _numbered(b"", b"Content-Type: multipart/mixed; boundary=#\n\n--#\n", b"\ntext"),
    "nested parts around broken base64": lambda size: (
        _numbered(b"", b"Content-Type: multipart/mixed; boundary=#\n\n--#\n")(1100)
        + b"Content-Transfer-Encoding: base64\n\n"
        + b"--10000!\n" * (size // 9 - 120)
    ),
    "nested parts without blank lines": lambda size: (
        _numbered(b"", b"Content-Type: multipart/mixed; boundary=#\n--#\n")(1060)
        + b"a:b\n" * (size // 4 - 300)
    ),
    "nested mails": _repeated(b"", b"Content-Type: message/rfc822\n\n"),
    "many parts": _repeated(_MULTIPART, b"--b\n\nx\n"),
    "many wrong boundaries": lambda size: (
        _HEAD
        + _MULTIPART
        + (b"--b\nContent-Type: multipart/mixed\n\n" + (b"--y" + b" " * 20 + b"\n") * (size // 4800 - 2))
        * 200
    ),
    "many headers": _repeated(b"", b"a:b\n", b"\ntext"),
    "many recipients": _numbered(b"To: ", b"#@example.net,\n ", b"\n\ntext"),
    "giant header line": _repeated(b"Subject: ", b"=?x ", b"\n\ntext"),
    "giant text line": _repeated(b"\n", b"x"),
    "giant line of spaces": _repeated(_REPLY + b"x", b" ", b"x"),
    "blank lines": _repeated(_REPLY + b"x", b"\r\n", b"x"),
    "quoted lines": _repeated(_REPLY, b"> x\nx:\n"),
    "false mbox separators": lambda size: (
        b"From a\n" + _repeated(b"\n", b"From " + b"1:11" * 100 + b"\n")(size)
    ),
    "broken base64": _repeated(b"Content-Transfer-Encoding: base64\n\n", b"QUJD!\n"),
    "soft line ends": _repeated(b"Content-Transfer-Encoding: quoted-printable\n\n", b"=\n"),
    "quoted-printable blank lines, and then broken base64": _repeated(
        _MULTIPART + b"--b\nContent-Type: message/rfc822\nContent-Transfer-Encoding: quoted-printable\n\n",
        b"\n",
        b"--b\nContent-Transfer-Encoding: base64\n\n!",
    ),
    "pictures of 400 megapixels": _bombs(20_000),
    "pictures of 4 megapixels": _bombs(2_000),
    "nested HTML": _repeated(_HTML, b"<div><table><td>x"),
    "misnested HTML": _repeated(_HTML, b"<a><b><i><p>x</a></b>"),
    "reopened HTML elements": _reopened,
    "stray HTML end tags": lambda size: _repeated(_HTML, b"<span>")(size // 2) + b"</p>" * (size // 8),
    "many HTML attributes": _numbered(_HTML + b"<p", b" a#", b">x"),
    "hidden HTML": _repeated(_HTML, b"<span style=color:#fff>x"),
    "many hiding rules": lambda size: (
        _numbered(_HTML + b"<style>", b".a#,b.c{display:none}", b"</style>")(size // 4)
        + b"<b class=c>x" * (size // 16)
    ),
    "unclosed style rules": _repeated(_HTML + b"<style>", b"@a{/*{"),
    "false forward headers": _repeated(b"\n-----Original Message-----\n", b" \n> a\n"),
    "giant HTML style": _repeated(_HTML + b'<p style="', b";height:0", b'">x'),
}
HOSTILE_JSON: dict[str, Maker] = {
    "JSON with many fields": _json(_numbered(b"", b'"#":0,', b'"message":"To: a\\n"')),
    "JSON with a giant list": _json(_repeated(b'"message":[', b"0,", b"0]")),
    "JSON nested deeply": _json(_repeated(b'"recipients":', b"[")),
    "JSON with spaced base64": _json(_repeated(b'"message_base64":"VG86IGEKCgoK', b"QU FB ", b'"')),
}
