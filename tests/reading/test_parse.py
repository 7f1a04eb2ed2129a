import base64
import contextlib

import pytest
from hypothesis import given
from hypothesis import strategies as st

from made_up import fingerprint, mail, picture
from mailflock.errors import InputError
from mailflock.reading.limits import MAX_NESTING, MAX_PARTS, MAX_TEXT_BYTES
from mailflock.reading.mime.parse import parse_mail


@pytest.mark.parametrize("cte", ["8bit", "base64", "quoted-printable"])
@pytest.mark.parametrize(
    ("charset", "text"),
    [("utf-8", "Grüße 你好"), ("iso-8859-1", "Grüße"), ("koi8-r", "Привет"), ("shift_jis", "こんにちは")],
)
def test_text_is_decoded_by_its_declared_charset(charset, text, cte):
    assert parse_mail(mail(text, charset=charset, cte=cte)).plain == (text + "\n",)


@pytest.mark.parametrize(
    ("label", "body"),
    [
        (b"base64 ", b"R3LDvMOfZQ=="),
        (b"BASE64\t\r", b"R3LDvMOfZQ=="),
        (b"quoted-printable  ", b"Gr=C3=BC=C3=9Fe"),
    ],
)
def test_space_after_the_transfer_encoding_does_not_hide_the_text(label, body):
    assert parse_mail(b"Subject: x\nContent-Transfer-Encoding: %b\n\n%b" % (label, body)).plain == ("Grüße",)


def test_base64_with_junk_is_read_as_mail_readers_do():
    encoded = base64.b64encode(b"Cheap watches today")
    body = encoded[:8] + b"!\n" + encoded[8:] + b"\n-- \nlist footer"
    assert parse_mail(b"Subject: x\nContent-Transfer-Encoding: base64\n\n" + body).plain == (
        "Cheap watches today",
    )


def test_base64_with_junk_changes_no_other_part():
    enclosed = b"Subject: y\nContent-Transfer-Encoding: base64\n\nSGVsbG8="
    parsed = parse_mail(
        b"Subject: x\nContent-Type: multipart/mixed; boundary=b\n\n"
        b"--b\nContent-Transfer-Encoding: base64\n\nSGVs!bG8=\n"
        b"--b\nContent-Type: message/rfc822\n\n%b\n--b--\n" % enclosed
    )
    assert (parsed.plain, parsed.attachments[0].content) == (("Hello",), enclosed)
    assert parsed.structure[1] == "1 text/plain  base64\ncontent-transfer-encoding:x-base64"


@pytest.mark.parametrize(("parts_before", "is_found"), [(0, True), (100, False)])
def test_the_search_for_a_boundary_gets_shorter_with_each_part(parts_before, is_found):
    parsed = parse_mail(
        b"Subject: x\nContent-Type: multipart/mixed; boundary=b\n\n"
        + b"--b\n\nx\n" * parts_before
        + b"--b\nContent-Type: multipart/mixed; boundary=wrong\n\n"
        + b"preamble\n" * 1000
        + b"--used  \nContent-Type: text/plain\n\nHello\n--used--\n--b--\n"
    )
    assert ("Hello" in parsed.plain) == is_found


def test_an_unknown_charset_still_gives_what_can_be_read():
    parsed = parse_mail(b"Subject: x\nContent-Type: text/plain; charset=martian\n\nplain \xff words")
    assert parsed.plain == ("plain ÿ words",)


def test_a_boundary_that_never_occurs_leaves_the_body_as_text():
    parsed = parse_mail(b"Subject: x\nContent-Type: multipart/mixed; boundary=gone\n\nstill here")
    assert (parsed.plain, list(parsed.headers)) == (("still here",), ["subject", "content-type"])


@pytest.mark.parametrize(
    ("raw", "cause"),
    [(b"", "empty"), (b" \r\n", "empty"), (b"just some words", "not a mail"), (picture(1), "not a mail")],
    ids=["empty", "blank", "prose", "picture"],
)
def test_what_is_no_mail_is_refused_with_the_cause(raw, cause):
    with pytest.raises(InputError, match=cause):
        parse_mail(raw)


def test_the_sender_is_the_address_and_not_a_name_that_looks_like_one():
    assert parse_mail(b'From: "boss@bank.example" <Thief@Evil.example>\n\n').sender == "thief@evil.example"


def test_the_time_is_the_last_servers_and_not_the_senders():
    raw = b"Received: from a; Thu, 1 Jan 2026 01:00:00 +0100\nDate: Thu, 1 Jan 2037 00:00:00 +0000\n\n"
    assert parse_mail(raw).time == 1767225600
    assert parse_mail(b"Date: Thu, 99999999999 Jan 2026 00:00:00 +0000\n\n").time is None


def test_parts_and_text_past_their_caps_are_ignored():
    parts = b"--b\nContent-Type: text/plain\n\n%b\n" % (b"word " * 1000) * (2 * MAX_PARTS)
    parsed = parse_mail(b"Content-Type: multipart/mixed; boundary=b\n\n%b--b--\n" % parts)
    assert (len(parsed.structure), len("".join(parsed.plain))) == (MAX_PARTS, MAX_TEXT_BYTES)


@pytest.mark.parametrize("depth", [MAX_NESTING + 5, 2000])
def test_nesting_past_its_cap_is_ignored(depth):
    levels = b"".join(
        b"Content-Type: multipart/mixed; boundary=%dx\n\n--%dx\n" % (n, n) for n in range(depth)
    )
    parsed = parse_mail(b"Subject: deep\n" + levels + b"\ntext")
    assert parsed.subject == "deep"
    assert len(parsed.structure) <= MAX_NESTING + 1


WHOLE = mail("Some words", html="<p>Some <b>words</b></p>", attachment=picture(1, size=(16, 12), kind="GIF"))


@given(st.lists(st.tuples(st.integers(0, len(WHOLE)), st.integers(0, 30), st.binary(max_size=8)), max_size=6))
def test_a_damaged_mail_gets_a_fingerprint_or_a_clear_refusal(damages):
    raw = bytearray(WHOLE)
    for at, length, junk in damages:
        raw[at : at + length] = junk
    with contextlib.suppress(InputError):
        assert len(fingerprint(bytes(raw)).views) == len(fingerprint(WHOLE).views)


def test_lines_may_end_with_cr_alone():
    assert parse_mail(WHOLE.replace(b"\n", b"\r")) == parse_mail(WHOLE)


def test_a_semicolon_in_a_boundary_does_not_hide_the_text():
    raw = b'Content-Type: multipart/mixed; boundary="a;b"\n\n--a;b\n\nstill here\n--a;b--\n'
    assert [text.strip() for text in parse_mail(raw).plain] == ["still here"]
