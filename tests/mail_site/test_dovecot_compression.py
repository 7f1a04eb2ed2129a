"""A Maildir that Dovecot itself has compressed."""

import json
import random

import pytest

from made_up import copy, mail, note, words
from mail_site.dovecot import USERS, laid_out
from mailflock.reading.mailboxes.files import read_mails
from servers import run

NOISE = random.Random(1).randbytes(150_000)
# The last two fill several of Dovecot's lz4 chunks, and lz4 cannot make the last any smaller.
MAILS = [copy(1, 0), note(1), copy(1, 1), mail(words("long", 30_000)), mail(attachment=NOISE)]
STARTS = {"gz": b"\x1f\x8b", "bz2": b"BZh", "zstd": b"\x28\xb5\x2f\xfd", "lz4": b"Dovecot-LZ4"}


def compressing(method):
    return {
        "2.3": f"mail_plugins = zlib\nplugin {{\n zlib_save = {method}\n}}",
        "2.4": f"mail_plugins = mail_compress\nmail_compress_write_method = {method}",
    }


def filled(dovecot, user):
    for raw in MAILS:
        dovecot.run("save", "-u", user, stdin=raw)
    return dovecot.folder / "homes" / user / "Maildir"


def scanned(maildir):
    done = run("scan", maildir, "--format", "jsonl")
    assert done.returncode == 0, done.stderr
    return [json.loads(line) | {"mail": None} for line in done.stdout.splitlines()]


@pytest.fixture(scope="module")
def dovecot():
    with laid_out() as dovecot, dovecot.started():
        yield dovecot


@pytest.fixture(scope="module")
def plain(dovecot):
    found = scanned(filled(dovecot, USERS[-1]))
    assert [each["batch"] for each in found] == ["b1", "b2", "b1", "b3", "b4"]
    return found


@pytest.mark.parametrize(("method", "user"), list(zip(STARTS, USERS, strict=False)), ids=STARTS)
def test_it_scans_like_a_plain_one(dovecot, plain, method, user):
    dovecot.configure(compressing(method))
    maildir = filled(dovecot, user)
    files = list(maildir.glob("new/*"))
    assert [each.read_bytes().startswith(STARTS[method]) for each in files] == [True] * len(MAILS)
    assert {found.content for each in files for found in read_mails(str(each), 10**6)} == set(MAILS)
    assert scanned(maildir) == plain
