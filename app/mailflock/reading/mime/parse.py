"""Parses bytes into a `Mail`. Whatever has a mail header is read as far as it can be."""

import binascii
import re
import string
from itertools import islice
from operator import attrgetter

from fast_mail_parser import ParseError

from mailflock.errors import InputError
from mailflock.kernel import native
from mailflock.reading.limits import (
    MAX_ADDRESSES,
    MAX_HEADER_CHARS,
    MAX_LINKED_BYTES,
    MAX_TEXT_BYTES,
)
from mailflock.reading.mail import ADDRESS, Attachment, Mail, address_in
from mailflock.reading.masking import masked_with_hints
from mailflock.reading.mime.parts import Part, mended_parts_of, parts_of
from mailflock.reading.text.charsets import decoded, decoded_header

# What files put before the first header: a byte-order mark, blank lines, an mbox "From " line.
_PREAMBLE = re.compile(rb"(?:\xef\xbb\xbf)?\s*(?:>?From (?! *:)[^\n]*\n)?")
_MAIL_HEADERS = frozenset(
    {"from", "to", "subject", "date", "message-id", "received", "return-path", "mime-version", "content-type"}
)
_CHARSET = re.compile(r"""charset\s*=\s*["']?([\w.:-]+)""", re.IGNORECASE)
# The first of two equal headers counts, so this makes the parser take any body as it stands. The parser
# groups headers by their exact names, and the odd spelling keeps the mail's own in their places.
_AS_PLAIN_TEXT = b"cONTENT-tYPE: text/plain\ncONTENT-tRANSFER-eNCODING: 8bit\n"

# Enough to show the habits of the program that wrote a part.
_MAX_PART_HEADERS = 8
_MAX_PART_HEADER_CHARS = 200

_BASE64_LABEL = re.compile(r"(?<=\ncontent-transfer-encoding:)base64", re.IGNORECASE)
_NOT_BASE64 = bytes(set(range(256)) - set((string.ascii_letters + string.digits + "+/").encode()))


def parse_mail(raw: bytes) -> Mail:
    """Returns the parsed mail. Raises `InputError` only if `raw` is empty or is no mail at all."""
    if raw.find(b"\n", 0, -1) < 0:  # Classic Mac OS ended lines with CR alone.
        raw = native.with_bare_line_ends(raw).replace(b"\r", b"\n")
    preamble = _PREAMBLE.match(raw)
    raw = raw[preamble.end() :] if preamble else raw
    if not raw:
        raise InputError("the mail is empty")
    try:
        return _mail_of(mended_parts_of(raw))
    except ParseError:
        try:
            return _mail_of(parts_of(_AS_PLAIN_TEXT + raw), added_headers=2)
        except ParseError as error:
            raise InputError(f"this is not a mail: {error}") from error


def _mail_of(parts: list[Part], added_headers: int = 0) -> Mail:
    headers: dict[str, str] = {}
    addressed: dict[str, list[str]] = {"to": [], "cc": []}
    for spelling, values in islice(parts[0].headers.items(), added_headers, None):
        name = spelling.lower().rstrip()
        headers.setdefault(name, values[0][:MAX_HEADER_CHARS].strip())
        if name in addressed:
            addressed[name] += values
    if _MAIL_HEADERS.isdisjoint(headers):
        raise InputError("this is not a mail: it does not start with headers such as From or Subject")
    if parts[0].content_type.startswith("multipart/") and len(parts) == 1:
        raise ParseError("the boundary never occurs")
    lines = " ".join(addressed["to"] + addressed["cc"])[: MAX_ADDRESSES * 100]
    addressees = tuple(dict.fromkeys(ADDRESS.findall(lines.lower())))[:MAX_ADDRESSES]
    subject = " ".join(decoded_header(headers.get("subject", "")).split())
    sender, (shown, hints) = address_in(headers.get("from", "")), masked_with_hints(subject)
    return Mail(headers, subject, shown, hints, sender, addressees, *_sorted_out(parts))


def _sorted_out(
    parts: list[Part],
) -> tuple[tuple[str, ...], tuple[str, ...], tuple[Attachment, ...], tuple[str, ...], tuple[str, ...]]:
    """Returns the plain texts, the HTML texts, the attachments, the structure and the rest, for `Mail`."""
    texts: dict[str, list[str]] = {"text/plain": [], "text/html": []}
    room = dict.fromkeys(texts, MAX_TEXT_BYTES)
    attachments, structure, rest, room_for_rest = [], [], [], MAX_LINKED_BYTES
    for part in parts:
        # A semicolon is often missing after the type.
        content_type = (part.content_type.split(maxsplit=1) or ["text/plain"])[0]
        declared = _CHARSET.search(part.declared)
        charset, encoding = declared[1].lower() if declared else "", part.encoding.lower()
        summary = f"{part.depth} {content_type} {charset} {encoding.strip()}"
        for name, values in islice(part.headers.items(), _MAX_PART_HEADERS if part.depth else 0):
            summary += f"\n{name.lower()}:{values[0][:_MAX_PART_HEADER_CHARS]}"
        structure.append(summary)
        if content_type in texts and part.head.disposition != "attachment":
            content, end = _content(part, encoding), room[content_type]
            if end > 0:
                room[content_type] -= min(len(content), end)
                texts[content_type].append(decoded(content[:end], charset))
            if len(content) > end and room_for_rest > 0:
                # From the start of its line, so that no link is cut in two.
                past = content[(line := content.rfind(b"\n", 0, end) + 1) : line + room_for_rest]
                room_for_rest -= len(past)
                rest.append(decoded(past, charset))
        elif not content_type.startswith("multipart/"):
            content = _content(part, encoding)
            attachments.append(Attachment(content_type, part.head.filename, content, charset))
    if any(map(attrgetter("has_junk"), parts)):  # That too is a habit of the program that wrote the mail.
        structure = [_BASE64_LABEL.sub("x-base64", each) for each in structure]
    plain, html = map(tuple, texts.values())
    return plain, html, tuple(attachments), tuple(structure), tuple(rest)


def _content(part: Part, encoding: str) -> bytes:
    content = part.body.content or b""
    # The parser leaves a part undecoded if its label has a space after it.
    padded = encoding.rstrip() if encoding[-1:].isspace() else None
    if padded == "quoted-printable":
        content = binascii.a2b_qp(content)
    elif padded == "base64" or part.has_junk:
        # Mail readers show such a part. Skipping it would let one stray character hide a campaign.
        digits = content.partition(b"=")[0].translate(None, _NOT_BASE64)
        return binascii.a2b_base64(digits[: len(digits) - (len(digits) % 4 == 1)] + b"=" * (-len(digits) % 4))
    # Line ends belong to the transport: SMTP has CRLF, and files mostly LF.
    return native.with_bare_line_ends(content) if encoding != "base64" and b"\r" in content else content
