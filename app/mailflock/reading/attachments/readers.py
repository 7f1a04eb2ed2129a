"""Chooses the reader for an attached file, loads it when a mail first needs it, and says what it returns."""

import re
import signal
from collections.abc import Callable, Iterable
from contextlib import suppress
from importlib import import_module
from itertools import islice

import msgspec

from mailflock.reading import limits
from mailflock.reading.link_hosts import hosts_in
from mailflock.reading.mail import OLE, ZIP, Attachment

_BY_START = {
    ZIP: "zip",
    b"\x1f\x8b": "tar",
    OLE: "ole",
    b"\x78\x9f\x3e\x22": "tnef",
    b"%PDF-": "pdf",
    b"{\\rtf": "rtf",
    b"BEGIN:VCALENDAR": "calendar",
}
PICTURE_STARTS = (b"GIF", b"\xff\xd8\xff", b"\x89PN")
_BY_NAME = {
    **dict.fromkeys(("text/html", "application/xhtml+xml", "htm", "html", "shtml", "xhtml"), "markup"),
    **dict.fromkeys(("image/svg+xml", "svg"), "markup"),
    **dict.fromkeys(("text/calendar", "application/ics", "ics"), "calendar"),
    **dict.fromkeys(("message/rfc822", "message/global", "eml"), "mail"),
    **dict.fromkeys(("application/pkcs7-mime", "application/x-pkcs7-mime", "p7m"), "signed"),
    **dict.fromkeys(("application/x-tar", "tar"), "tar"),
    **dict.fromkeys(("text/plain", "txt"), "text"),
    "pdf": "pdf",
}
FORMALITIES = ("-signature", "/pgp-keys", "/pgp-encrypted", "vcard")
# The object identifiers of enveloped and of authenticated-enveloped data (RFC 5652 and 5083).
_ENVELOPED = re.compile(
    rb"\x30.{1,5}\x06.\x2a\x86\x48\x86\xf7\x0d\x01(?:\x07\x03|\x09\x10\x01\x17)", re.DOTALL
)
_MODULES = {
    **dict.fromkeys(("text", "markup", "mail"), "texts"),
    **dict.fromkeys(("zip", "tar"), "archives"),
    **dict.fromkeys(("ole", "rtf"), "word"),
    **{kind: kind for kind in ("pdf", "calendar", "signed", "tnef")},
    "picture": "codes",
}
_MAX_CHARS = 16 * limits.MAX_WORDS
_MAX_LINK_CHARS = 4000


class FileContent(msgspec.Struct, frozen=True):
    text: str = ""
    links: list[str] = []
    tags: list[str] = []
    codes: list[str] = []
    """These are the links that QR codes hold."""
    is_only_code: bool = False
    """This is true of a picture that shows little but a QR code."""
    picture: bytes = b""
    """This is the largest picture of an office file that shows little else."""
    hosts: list[str] = []
    """These are the hosts of all its links, also of those past the limits."""


EMPTY = FileContent()
Reader = Callable[[Attachment, int], FileContent]
"""A reader takes a file, and how deep in other files it lies."""


def combined(parts: Iterable[FileContent]) -> FileContent:
    """Returns what several files or pages say together, cut to the limits."""
    parts = list(parts)
    text = "\n\n".join(filter(None, (each.text.strip() for each in parts))).encode(errors="replace").decode()
    links = [link for each in parts for link in each.links]
    hosts = [*(host for each in parts for host in each.hosts), *hosts_in(links, [text])]
    return FileContent(
        text[:_MAX_CHARS].replace("\r\n", "\n"),
        _distinct(links),
        [tag[:_MAX_LINK_CHARS] for each in parts for tag in each.tags][: limits.MAX_ELEMENTS],
        _distinct(link for each in parts for link in each.codes),
        bool(parts) and all(each.is_only_code for each in parts),
        max([each.picture for each in parts], key=len, default=b""),
        list(dict.fromkeys(hosts))[: limits.MAX_HOSTS],
    )


def _distinct(links: Iterable[str]) -> list[str]:
    distinct = {link[:_MAX_LINK_CHARS]: None for link in links if link[:4].lower() == "http"}
    return list(distinct)[: limits.MAX_LINKS]


def kind_of(file: Attachment) -> str | None:
    """Returns a file's kind by its first bytes, name or type, or None for a plain file or a picture."""
    content = file.content
    if (
        not 0 < len(content) <= limits.MAX_FILE_BYTES
        or content.startswith(PICTURE_STARTS)
        or is_encrypted(file)
    ):
        return None
    for start, kind in _BY_START.items():
        if content.startswith(start):
            return kind
    # Readers of PDF allow a kilobyte of anything before it.
    if b"%PDF-" in content[:1024] and not file.content_type.startswith(("message/", "text/")):
        return "pdf"
    extension = file.filename.lower().rstrip(". ").rpartition(".")[2]
    return _BY_NAME.get(extension) or _BY_NAME.get(file.content_type)


def is_encrypted(file: Attachment) -> bool:
    is_armoured = file.content[:100].lstrip().startswith(b"-----BEGIN PGP MESSAGE")
    return is_armoured or bool(_ENVELOPED.match(file.content))


def reader_for(file: Attachment) -> Reader:
    kind = kind_of(file) or "picture"
    # Loading a library is not the file's fault, so it does not count against its time.
    timer = signal.setitimer(signal.ITIMER_PROF, 0)
    reader: Reader = getattr(import_module(f"{__package__}.formats.{_MODULES[kind]}"), f"read_{kind}")
    signal.setitimer(signal.ITIMER_PROF, *timer)
    return reader


def read_inner(files: Iterable[Attachment], depth: int) -> FileContent:
    """Returns what the files inside a file say. A damaged one costs only itself."""
    found = []
    readable = (each for each in files if kind_of(each) or each.content_type.startswith("image/"))
    for file in islice(readable, limits.MAX_OPENED_FILES if depth < limits.MAX_FILE_DEPTH else 0):
        with suppress(Exception):
            found.append(reader_for(file)(file, depth + 1))
    inner = combined(found)
    return FileContent(
        inner.text, inner.links, inner.tags, inner.codes, picture=inner.picture, hosts=inner.hosts
    )
