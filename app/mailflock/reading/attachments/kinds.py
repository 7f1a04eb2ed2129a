"""Which reader an attached file is for, by its first bytes, or else by its type and name."""

import re

from mailflock.reading.limits import MAX_FILE_BYTES
from mailflock.reading.mail import Attachment

OLE = b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1"
ZIP = b"PK\x03\x04"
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


def kind_of(file: Attachment) -> str | None:
    """None for a plain file, and for a picture."""
    content = file.content
    if not 0 < len(content) <= MAX_FILE_BYTES or content.startswith(PICTURE_STARTS) or is_encrypted(file):
        return None
    for start, kind in _BY_START.items():
        if content.startswith(start):
            return kind
    # Readers of PDF allow a kilobyte of anything before it.
    if b"%PDF-" in content[:1024] and not file.content_type.startswith(("message/", "text/")):
        return "pdf"
    return _BY_NAME.get(file.filename.lower().rstrip(". ").rpartition(".")[2]) or _BY_NAME.get(
        file.content_type
    )


def is_encrypted(file: Attachment) -> bool:
    return bool(_ENVELOPED.match(file.content)) or file.content[:100].lstrip().startswith(
        b"-----BEGIN PGP MESSAGE"
    )
