"""Unpacks a compressed mail or mbox as it is read, so that a bomb costs no more than a large mail."""

import bz2
import gzip
import sys
import zlib
from collections.abc import Callable
from io import BufferedReader, FileIO, RawIOBase
from typing import Any, BinaryIO

import lz4.block
import lz4.frame

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

# The reader of LZ4 frames raises a plain RuntimeError.
DAMAGE = (zlib.error, zstd.ZstdError, lz4.block.LZ4BlockError, RuntimeError)
SUFFIXES = (".gz", ".bz2", ".zst", ".lz4")
_DOVECOT_LZ4 = b"Dovecot-LZ4\x0d\x2a\x9b\xc5"
# Dovecot writes chunks of 64 KB, and itself refuses those that are larger than this.
_MAX_CHUNK_BYTES = 1024 * 1024


class _DovecotLz4(RawIOBase):
    """Reads Dovecot's own format: a header with the largest chunk's size, then blocks after their lengths."""

    def __init__(self, file: BinaryIO) -> None:
        self._file, self._pending = file, b""
        self._chunk_bytes = int.from_bytes(self._exactly(len(_DOVECOT_LZ4) + 4)[-4:])

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        while not self._pending and (start := self._file.read(1)):
            length = int.from_bytes(start + self._exactly(3))
            if self._chunk_bytes > _MAX_CHUNK_BYTES or length > 2 * _MAX_CHUNK_BYTES:
                raise ValueError("an lz4 chunk is too large")
            self._pending = lz4.block.decompress(self._exactly(length), uncompressed_size=self._chunk_bytes)
        taken, self._pending = self._pending[: len(buffer)], self._pending[len(buffer) :]
        buffer[: len(taken)] = taken
        return len(taken)

    def _exactly(self, size: int) -> bytes:
        if len(content := self._file.read(size)) < size:
            raise EOFError("the lz4 file is cut short")
        return content


_OPENERS: dict[bytes, Callable[[BinaryIO], Any]] = {
    b"\x1f\x8b": gzip.open,
    **{b"BZh%d1AY&SY" % level: bz2.open for level in range(1, 10)},
    b"\x28\xb5\x2f\xfd": zstd.open,
    b"\x04\x22\x4d\x18": lz4.frame.open,
    _DOVECOT_LZ4: lambda file: BufferedReader(_DovecotLz4(file)),
}
COMPRESSED_STARTS = tuple(_OPENERS)


def decompressed(file: "BufferedReader[FileIO]") -> "BufferedReader[FileIO]":
    """Returns the unpacked content of a file that begins with one of `COMPRESSED_STARTS`."""
    start = next(filter(file.peek(len(_DOVECOT_LZ4)).startswith, _OPENERS))
    unpacked: BufferedReader[FileIO] = _OPENERS[start](file)
    return unpacked
