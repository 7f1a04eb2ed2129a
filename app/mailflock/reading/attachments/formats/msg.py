"""Turns a .msg file, in which Outlook saves a mail ([MS-OXMSG]), into the mail that it was."""

import base64
import re
import struct
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime
from email.header import Header
from email.utils import encode_rfc2231, format_datetime, formataddr

import olefile

from mailflock.reading.attachments.formats.outlook import Properties, bodies_in
from mailflock.reading.limits import MAX_FILE_DEPTH, MAX_PARTS
from mailflock.reading.mail import Attachment

_HEADERS, _SENT, _SENDER_NAME, _SENDER_ADDRESSES = 0x7D, 0x39, 0x0C1A, (0x5D01, 0x0C1F)
_OWN_HEADERS = {"Subject": 0x37, "To": 0x0E04, "Message-ID": 0x1035, "In-Reply-To": 0x1042}
_FILE, _FILE_NAME, _FILE_TYPE, _FILE_ID = 0x3701, 0x3707, 0x370E, 0x3712
_STREAM = re.compile(r"__substg1\.0_([\dA-F]{4})([\dA-F]{4})")
_CONTENT_HEADER = re.compile(
    r"^content-(?:type|transfer-encoding):[^\n]*+\n(?>[ \t][^\n]*+\n)*+", re.I | re.M
)
_BOUNDARY = re.compile(r"""boundary="?([^";\n]+)""", re.IGNORECASE)


def mail_in_msg(content: bytes) -> bytes:
    with olefile.OleFileIO(content.ljust(olefile.MINIMAL_OLEFILE_SIZE)) as storage:
        return _mail(storage, storage.listdir(), [])


def _mail(storage: olefile.OleFileIO, streams: list[list[str]], folder: list[str]) -> bytes:
    """Returns the mail. The file keeps its headers but no MIME parts, so those are built the usual way."""
    properties = _properties(storage, streams, folder, 24 if folder else 32)
    if not properties.values:
        raise ValueError("this is another program's file")
    head = properties.text(_HEADERS).replace("\r\n", "\n")
    head = head.removeprefix("Microsoft Mail Internet Headers Version 2.0\n")
    head = (head.strip().partition("\n\n")[0] or "\n".join(_made_up_headers(properties))) + "\n"
    declared = "".join(_CONTENT_HEADER.findall(head))
    boundary = found[1] if (found := _BOUNDARY.search(declared)) else "=_part"
    bodies = [_part(each) for each in bodies_in(properties)] or [_part(Attachment("text/plain", "", b""))]
    # Outlook adds a plain text to mail that had only HTML, and HTML to mail that had only plain text.
    if "multipart/" not in declared.lower() and declared:
        bodies = bodies[-1:] if "text/html" in declared.lower() else bodies[:1]
    files = list(_files(storage, streams, folder))
    body = _multipart("alternative", f"={boundary}" if files else boundary, bodies)
    body = _multipart("related" if "/related" in declared.lower() else "mixed", boundary, [body, *files])
    # The new Content-Type stands where the old one did, as the order of headers is evidence.
    above, *below = _CONTENT_HEADER.split(head)
    own_head, _, rest = body.partition(b"\n\n")
    first, last = (text.encode(errors="replace") for text in (above, "".join(below)))
    return b"%b%b\n%b\n%b" % (first, own_head, last, rest)


def _made_up_headers(properties: Properties) -> Iterator[str]:
    """Yields headers for a mail that was never received, and so has none."""
    addresses = map(properties.line, _SENDER_ADDRESSES)
    address = next((each for each in addresses if "@" in each and each.isascii()), "")
    yield f"From: {formataddr((properties.line(_SENDER_NAME), address))}"
    for name, number in _OWN_HEADERS.items():
        if value := properties.line(number):
            yield f"{name}: {value if value.isascii() else Header(value).encode()}"
    # Counted in tenths of a microsecond since 1601.
    sent = int.from_bytes(properties.values.get((_SENT, 0x40), b""), "little") / 1e7 - 11644473600
    if 0 < sent < 2**33:
        yield f"Date: {format_datetime(datetime.fromtimestamp(sent, UTC))}"


def _properties(
    storage: olefile.OleFileIO, streams: list[list[str]], folder: list[str], skipped: int
) -> Properties:
    values = {}
    for path in (each for each in streams if each[:-1] == folder):
        if named := _STREAM.fullmatch(path[-1]):
            values[int(named[1], 16), int(named[2], 16)] = storage.openstream(path).read()
        elif path[-1] == "__properties_version1.0":
            table = storage.openstream(path).read()[skipped:]
            fixed = struct.iter_unpack("<HH4x8s", table[: len(table) // 16 * 16])
            values |= {(name, kind): value for kind, name, value in fixed if kind in (3, 0x40)}
    return Properties(values)


def _files(storage: olefile.OleFileIO, streams: list[list[str]], folder: list[str]) -> Iterator[bytes]:
    depth = len(folder)
    names = {each[depth] for each in streams if each[:depth] == folder and each[depth].startswith("__attach")}
    for name in sorted(names)[:MAX_PARTS]:
        properties = _properties(storage, streams, [*folder, name], 8)
        inner = [*folder, name, "__substg1.0_3701000D"]
        if content := properties.values.get((_FILE, 0x102)):
            kind = properties.line(_FILE_TYPE) or "application/octet-stream"
            file = Attachment(kind, properties.line(_FILE_NAME) or "file", content)
            yield _part(file, properties.line(_FILE_ID))
        elif depth < 2 * MAX_FILE_DEPTH:
            with suppress(ValueError):
                yield _part(Attachment("message/rfc822", "mail.eml", _mail(storage, streams, inner)))


def _part(file: Attachment, content_id: str = "") -> bytes:
    charset = "; charset=utf-8" if file.charset else ""
    lines = [f"Content-Type: {file.content_type}{charset}", "Content-Transfer-Encoding: base64"]
    if file.filename:
        lines.append(f"Content-Disposition: attachment; filename*={encode_rfc2231(file.filename, 'utf-8')}")
    if content_id:
        lines.append(f"Content-ID: <{content_id}>")
    return "\n".join([*lines, "", ""]).encode(errors="replace") + base64.encodebytes(file.content)


def _multipart(subtype: str, boundary: str, parts: list[bytes]) -> bytes:
    if len(parts) == 1:
        return parts[0]
    line = b"\n--" + boundary.encode(errors="replace")
    head = f'Content-Type: multipart/{subtype}; boundary="{boundary}"\n'.encode(errors="replace")
    return (line + b"\n").join([head, *parts]) + line + b"--\n"
