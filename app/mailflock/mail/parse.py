"""Raw bytes to `Mail`. Whatever has a mail header is read as far as it can be."""

import binascii
import re
import string
from collections.abc import Iterator
from itertools import islice

import webencodings
from fast_mail_parser import DecodeError, ParseError, PyLazyMimePart, parse_email_tree

from mailflock.errors import InputError
from mailflock.mail.limits import MAX_HEADER_CHARS, MAX_NESTING, MAX_PARTS, MAX_TEXT_BYTES
from mailflock.mail.message import Attachment, Mail

# What files put before the first header: a byte-order mark, blank lines, an mbox "From " line.
_PREAMBLE = re.compile(rb"(?:\xef\xbb\xbf)?\s*(?:>?From (?! *:)[^\n]*\n)?")
_MAIL_HEADERS = frozenset(
    {"from", "to", "subject", "date", "message-id", "received", "return-path", "mime-version", "content-type"}
)
_CHARSET = re.compile(r"""charset\s*=\s*["']?([\w.:-]+)""", re.IGNORECASE)
# The first of two equal headers counts, so this makes the parser take any body as it stands. The parser
# groups headers by their exact names, and the odd spelling keeps the mail's own in their places.
_AS_PLAIN_TEXT = b"cONTENT-tYPE: text/plain\ncONTENT-tRANSFER-eNCODING: 8bit\n"

_BASE64_LABEL = re.compile(rb"(\ncontent-transfer-encoding:\s{0,20})base64", re.IGNORECASE)
_LENIENT_BASE64 = "x-base64"
_NOT_BASE64 = bytes(set(range(256)) - set((string.ascii_letters + string.digits + "+/").encode()))


def parse_mail(raw: bytes) -> Mail:
    """Raises `InputError` only if `raw` is empty or is no mail at all."""
    preamble = _PREAMBLE.match(raw)
    raw = raw[preamble.end() :] if preamble else raw
    if not raw:
        raise InputError("the mail is empty")
    try:
        try:
            return _read(parse_email_tree(raw, mode="lazy"))
        except DecodeError:
            # Mail readers show base64 that has junk or a list footer after it. Skipping such a
            # part would let one stray character hide a campaign, so take it undecoded instead.
            relabelled = _BASE64_LABEL.sub(rb"\1" + _LENIENT_BASE64.encode(), raw)
            return _read(parse_email_tree(relabelled, mode="lazy"))
    except ParseError:
        try:
            return _read(parse_email_tree(_AS_PLAIN_TEXT + raw, mode="lazy"), added_headers=2)
        except ParseError as error:
            raise InputError(f"this is not a mail: {error}") from error


def _read(root: PyLazyMimePart, added_headers: int = 0) -> Mail:
    headers: dict[str, list[str]] = {}
    for name, values in islice(root.headers.items(), added_headers, None):
        headers.setdefault(name.lower().rstrip(), []).extend(values)
    if _MAIL_HEADERS.isdisjoint(headers):
        raise InputError("this is not a mail: it does not start with headers such as From or Subject")
    if root.content_type.startswith("multipart/") and not root.children:
        raise ParseError("the boundary never occurs")

    texts: dict[str, list[str]] = {"text/plain": [], "text/html": []}
    room = dict.fromkeys(texts, MAX_TEXT_BYTES)
    attachments, structure = [], []
    for depth, part in islice(_walk(root, 0), MAX_PARTS):
        # A semicolon is often missing after the type.
        content_type = (part.content_type.split(maxsplit=1) or ["text/plain"])[0]
        declared = _CHARSET.search(_header(part, "content-type"))
        charset = declared[1].lower() if declared else ""
        encoding = _header(part, "content-transfer-encoding").lower()
        label = encoding.strip().replace(_LENIENT_BASE64, "base64")
        structure.append(f"{depth} {content_type} {charset} {label}")
        if content_type in texts and part.disposition != "attachment":
            if room[content_type] > 0:
                content = _content(part, encoding)[: room[content_type]]
                room[content_type] -= len(content)
                texts[content_type].append(_decode(content, charset))
        elif not content_type.startswith("multipart/"):
            attachments.append(Attachment(content_type, part.filename, _content(part, encoding)))
    return Mail(
        headers, tuple(texts["text/plain"]), tuple(texts["text/html"]), tuple(attachments), tuple(structure)
    )


def _walk(part: PyLazyMimePart, depth: int) -> Iterator[tuple[int, PyLazyMimePart]]:
    yield depth, part
    if depth < MAX_NESTING and not part.is_message:
        for child in part.children:
            yield from _walk(child, depth + 1)


def _header(part: PyLazyMimePart, wanted: str) -> str:
    for name, values in part.headers.items():
        if name.lower() == wanted:
            return values[0][:MAX_HEADER_CHARS]
    return ""


def _content(part: PyLazyMimePart, encoding: str) -> bytes:
    content = part.content or b""
    # The parser leaves a part undecoded if its label has a space after it.
    padded = encoding.rstrip() if encoding[-1:].isspace() else None
    if padded == "quoted-printable":
        content = binascii.a2b_qp(content)
    elif padded == "base64" or encoding.startswith(_LENIENT_BASE64):
        digits = content.partition(b"=")[0].translate(None, _NOT_BASE64)
        return binascii.a2b_base64(digits[: len(digits) - (len(digits) % 4 == 1)] + b"=" * (-len(digits) % 4))
    # Line ends belong to the transport: SMTP has CRLF, and files mostly LF.
    return content if encoding == "base64" else content.replace(b"\r\n", b"\n")


def _decode(content: bytes, charset: str) -> str:
    text: str = webencodings.decode(content, webencodings.lookup(charset) or webencodings.UTF8)[0]
    return text.replace("\r\n", "\n")
