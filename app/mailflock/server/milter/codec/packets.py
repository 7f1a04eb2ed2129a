"""Framing: a packet is four bytes of length, a letter that says what it is, and its data."""

import struct
from collections.abc import Iterator
from enum import Enum

from mailflock.errors import InputError

# The most that the protocol can be set up to carry. Body chunks have 64 KB, and Postfix's headers 100 KB.
MAX_PACKET_BYTES = 1024 * 1024
_LENGTH_BYTES, _length_in = 4, struct.Struct("!I").unpack_from


class ProtocolError(InputError):
    """The peer broke the protocol, so its connection cannot go on."""


class Command(bytes, Enum):
    __hash__ = bytes.__hash__  # That of an enum is written in Python, and each packet needs it.

    ABORT = b"A"
    BODY = b"B"
    CONNECT = b"C"
    MACROS = b"D"
    END_OF_MAIL = b"E"
    HELO = b"H"
    NEXT_CLIENT = b"K"
    HEADER = b"L"
    MAIL = b"M"
    END_OF_HEADERS = b"N"
    NEGOTIATE = b"O"
    QUIT = b"Q"
    RECIPIENT = b"R"
    DATA = b"T"
    UNKNOWN_SMTP = b"U"


_BY_LETTER = {command[0]: command for command in Command}


class PacketReader:
    def __init__(self) -> None:
        self._buffer = bytearray()

    @property
    def is_within_packet(self) -> bool:
        return bool(self._buffer)

    def read(self, received: bytes) -> Iterator[tuple[Command, bytes]]:
        """Yields the packets that these bytes complete. It refuses a bad length without awaiting its data."""
        buffer = self._buffer
        buffer += received
        while len(buffer) >= _LENGTH_BYTES:
            (length,) = _length_in(buffer)
            if not 0 < length <= MAX_PACKET_BYTES:
                raise ProtocolError(f"a packet claims {length:,} bytes; the limit is {MAX_PACKET_BYTES:,}")
            end = _LENGTH_BYTES + length
            if len(buffer) < end:
                return
            letter, data = buffer[_LENGTH_BYTES], bytes(buffer[_LENGTH_BYTES + 1 : end])
            del buffer[:end]
            if letter not in _BY_LETTER:
                raise ProtocolError(f"there is no command {chr(letter)!a}")
            yield _BY_LETTER[letter], data


def strings(data: bytes) -> list[bytes]:
    """Splits data that is one or more strings, each with a NUL after it."""
    if not data.endswith(b"\0"):
        raise ProtocolError("a string has no end")
    return data[:-1].split(b"\0")


def packet(letter: bytes, data: bytes = b"") -> bytes:
    return (len(data) + 1).to_bytes(_LENGTH_BYTES) + letter + data
