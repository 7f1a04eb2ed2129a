import gzip
import io
import zlib

import pytest
from hypothesis import given
from hypothesis import strategies as st

from made_up import mbox, note
from mailflock.errors import TooLargeError
from mailflock.reading.mailboxes.files import mail_files, read_mails
from mailflock.reading.mailboxes.mbox import split_mbox
from mailflock.reading.mime.parse import parse_mail

MAILS = [note(number) for number in range(3)]
LIMIT = 10_000


def found_under(folder, *names):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).touch()
    return [path.removeprefix(f"{folder}/") for path in mail_files([str(folder)])]


def test_folders_are_read_in_natural_order_without_hidden_files(tmp_path):
    names = ["m2", "M3", "m10", "sub/1"]
    assert found_under(tmp_path, ".DS_Store", ".git/x", *reversed(names)) == names


def test_a_maildir_gives_its_mails_and_those_of_its_folders(tmp_path):
    names = ["new/1.a", "cur/2.a:2,S", ".Junk/cur/3.a", ".Junk/new/4.a"]
    assert found_under(tmp_path, "tmp/5.a", "dovecot.index", *names) == names


@pytest.mark.parametrize(
    "saved",
    [
        bytes,
        gzip.compress,
        lambda raw: raw.replace(b"\n", b"\r\n"),
        lambda raw: b"\xef\xbb\xbf\n" + raw,
        lambda raw: raw.replace(b"\n", b"\r"),
        lambda raw: raw.replace(b" 10:00:00", b""),
        lambda raw: raw.replace(b"sender@example.org Mon Mar  2 10:00:00 2026", b""),
    ],
    ids=["plain", "gzipped", "crlf", "byte-order mark", "cr", "no time", "bare From"],
)
def test_an_mbox_gives_its_mails_by_number(tmp_path, saved):
    path = tmp_path / "inbox"
    path.write_bytes(saved(mbox(MAILS)))
    found = [(name, parse_mail(raw).plain) for name, raw in read_mails(str(path), LIMIT)]
    assert found == [(f"{path}#{at}", parse_mail(raw).plain) for at, raw in enumerate(MAILS, 1)]


def test_from_in_a_body_does_not_start_a_mail():
    (raw,) = split_mbox(io.BytesIO(mbox([b"Subject: x\n\nFrom now on\n>From here\n"])), LIMIT)
    assert parse_mail(raw).plain == ("From now on\nFrom here\n",)


@given(st.integers(1, 200))
def test_an_mbox_splits_alike_however_it_arrives(step):
    class Trickle(io.BytesIO):
        def read1(self, _):
            return super().read(step)

    assert list(split_mbox(Trickle(mbox(MAILS)), LIMIT)) == list(split_mbox(io.BytesIO(mbox(MAILS)), LIMIT))


def test_a_huge_mail_in_an_mbox_costs_only_itself():
    huge = b"Subject: x\n\n" + b"x" * 1_000_000
    first, second, third = split_mbox(io.BytesIO(mbox([MAILS[0], huge, MAILS[1]])), LIMIT)
    assert (MAILS[0] in first, type(second), MAILS[1] in third) == (True, TooLargeError, True)


def test_a_cut_gzip_file_is_reported(tmp_path):
    (tmp_path / "cut.gz").write_bytes(gzip.compress(mbox(MAILS))[:-30])
    assert "cannot read the file" in str(list(read_mails(str(tmp_path / "cut.gz"), LIMIT))[-1].content)


@pytest.mark.parametrize("whole", [1, 2])
def test_a_cut_gzip_file_gives_the_mails_before_the_cut(tmp_path, whole):
    packer = zlib.compressobj(wbits=31)
    packed = packer.compress(mbox(MAILS[: whole + 1])[:-20]) + packer.flush(zlib.Z_SYNC_FLUSH)
    (tmp_path / "cut.gz").write_bytes(packed)
    *mails, last = (found.content for found in read_mails(str(tmp_path / "cut.gz"), LIMIT))
    assert list(map(parse_mail, mails)) == list(map(parse_mail, MAILS[:whole]))
    assert "cannot read the file" in str(last)


def test_where_separators_have_a_time_a_line_without_one_is_text():
    assert len(list(split_mbox(io.BytesIO(mbox([b"To: x\n\nFrom Ann\nNote: hello\n"])), LIMIT))) == 1


def test_only_in_a_real_maildir_is_a_file_one_mail_whatever_it_holds(tmp_path):
    def mails_in(name):
        (tmp_path / "new" / name).write_bytes(mbox(MAILS))
        return len(list(read_mails(str(tmp_path / "new" / name), LIMIT)))

    (tmp_path / "new").mkdir()
    assert mails_in("1") == 3
    (tmp_path / "cur").mkdir()
    assert (mails_in("1"), mails_in("a.mbox")) == (1, 3)


def test_linked_folders_are_read_once(tmp_path):
    top = tmp_path / "top"
    found_under(tmp_path, "top/1", "other/2")
    for name, target in {"a": "../other", "b": "../other", "loop": ".", "self": "self"}.items():
        (top / name).symlink_to(target)
    assert found_under(top) == ["1", "a/2", "self"]
