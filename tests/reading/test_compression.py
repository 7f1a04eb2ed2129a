import bz2
import gzip

import lz4.block
import lz4.frame
import pytest

from made_up import mail, words
from mailflock.errors import InputError, TooLargeError
from mailflock.reading.mailboxes.compression import zstd
from mailflock.reading.mailboxes.files import read_mails

RAW, CHUNK = mail(words("long", 20_000)), 65536


def dovecot_lz4(raw):
    blocks = [lz4.block.compress(raw[at : at + CHUNK], store_size=False) for at in range(0, len(raw), CHUNK)]
    return (
        b"Dovecot-LZ4\x0d\x2a\x9b\xc5" + CHUNK.to_bytes(4) + b"".join(len(b).to_bytes(4) + b for b in blocks)
    )


@pytest.fixture(params=[gzip.compress, bz2.compress, zstd.compress, lz4.frame.compress, dovecot_lz4])
def read(request, tmp_path):
    def read_packed(raw, change=bytes):
        (path := tmp_path / "1.M2.host:2,S").write_bytes(change(request.param(raw)))
        (found,) = read_mails(str(path), 2 * len(RAW))
        return found.content

    return read_packed


def test_a_compressed_mail_reads_like_a_plain_one(read):
    assert read(RAW) == RAW


def test_a_bomb_is_too_large(read):
    assert isinstance(read(RAW + bytes(3_000_000)), TooLargeError)


@pytest.mark.parametrize("change", [lambda file: file[:-30], lambda file: file[:16] + b"\xff" * 99])
def test_a_damaged_file_is_an_error(read, change):
    assert isinstance(read(RAW, change), InputError)
