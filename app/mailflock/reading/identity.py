"""Knows a mail again when it is retried, comes back from a content filter, or lies in a mailbox.

A Message-ID is not enough for that, as any sender can use any.
"""

import hashlib
import re
import string

from xxhash import xxh3_64

from mailflock.kernel import native
from mailflock.reading.envelope import Envelope
from mailflock.reading.limits import MAX_HEAD_BYTES

_RAW_HEADER = re.compile(
    rb"\n(message-id|date|subject|received|from|content-type|content-transfer-encoding|authentication-results)"
    rb":(.*+(?>\n[ \t].*+)*+)",
    re.IGNORECASE,
)

_WHITE_SPACE = string.whitespace.encode()
# A large body is hashed in pieces that stay in the CPU's cache, and is never copied whole.
_PIECE_BYTES = 64 * 1024
# Postfix writes <QUEUE_ID@HOST>, or with short queue ids <TIME.QUEUE_ID@HOST>.
_POSTFIX_MESSAGE_ID = re.compile(rb"<(?:\d{14}\.)?(\w{6,32})@(.+)>")


def raw_headers(head: bytes) -> list[tuple[bytes, bytes]]:
    """Returns the names and undecoded values of the headers that tell a mail's identity and its sender's."""
    return _RAW_HEADER.findall(b"\n" + head)


def body_start(raw: bytes) -> int:
    if raw.startswith((b"\n", b"\r\n")):
        return raw.index(b"\n") + 1
    blank = native.blank_line_in(raw, 0, len(raw))
    return raw.index(b"\n", blank + 1) + 1 if blank >= 0 else len(raw)


def body_digest(raw: bytes, body: int | None = None) -> int:
    """Hashes the body without its white space, since delivery changes line ends and breaks long lines."""
    digest = xxh3_64()
    for start in range(body_start(raw) if body is None else body, len(raw), _PIECE_BYTES):
        digest.update(raw[start : start + _PIECE_BYTES].translate(None, _WHITE_SPACE))
    return digest.intdigest()


def retry_key(raw: bytes, envelope: Envelope) -> str:
    """Returns a digest of the sender, the recipients, Message-ID, Date, From, and the body with its type."""
    body = body_start(raw)
    headers = _senders_headers(raw[: min(body, MAX_HEAD_BYTES)], envelope)
    # Without a Message-ID, notices with one body and different subjects would count as one mail.
    identity = headers.get(b"message-id") or headers.get(b"subject")
    recipients = sorted({each.lower() for each in envelope.recipients})
    # Or a decoy with the same body, which reads as something else, would choose the batch for the real mail.
    reading = list(map(headers.get, (b"date", b"from", b"content-type", b"content-transfer-encoding")))
    facts = ((envelope.mail_from or "").lower(), recipients, identity, reading)
    digest = hashlib.sha256(ascii(facts).encode())
    digest.update(b"\r\n")
    digest.update(memoryview(raw)[body:])
    return digest.hexdigest()


def _senders_headers(head: bytes, envelope: Envelope) -> dict[bytes, bytes]:
    """Returns the headers that the sender wrote.

    Postfix ends a local client's head with the Message-ID and Date that it lacks, anew at each try.
    """
    headers: dict[bytes, bytes] = {}
    trace: list[bytes] = []
    for spelling, folded in raw_headers(head):
        if (name := spelling.lower()) == b"received":
            trace.append(folded)
            continue
        value = b" ".join(folded.split())
        if name == b"message-id" and _is_made_here(value, trace, envelope):
            break
        headers.setdefault(name, value)
    return headers


def _is_made_here(message_id: bytes, trace: list[bytes], envelope: Envelope) -> bool:
    found = _POSTFIX_MESSAGE_ID.fullmatch(message_id)
    if not found or found[2] != (envelope.server or "").encode():
        return False
    queue_ids = (word.rstrip(b";") for word in b" ".join(trace).split())
    return found[1] == (envelope.queue_id or "").encode() or found[1] in queue_ids
