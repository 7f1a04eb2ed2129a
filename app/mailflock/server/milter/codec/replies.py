"""The packets that a milter sends."""

from mailflock.server.milter.codec.packets import packet

CONTINUE = packet(b"c")


def add_header(name: str, value: str) -> bytes:
    return packet(b"h", _string(name) + _string(value))


def remove_header(name: bytes, occurrence: int) -> bytes:
    """Occurrences of a name count from 1, in any letter case."""
    return packet(b"m", occurrence.to_bytes(4) + name + b"\0\0")


def quarantine(reason: str) -> bytes:
    """Returns the packet that holds a mail. `CONTINUE` must follow it."""
    return packet(b"q", _string(reason))


def refuse(smtp_reply: str) -> bytes:
    # Both mail servers read the text as a format string.
    return packet(b"y", _string(smtp_reply.replace("%", "%%")))


def _string(text: str) -> bytes:
    return text.encode("ascii", "replace") + b"\0"
