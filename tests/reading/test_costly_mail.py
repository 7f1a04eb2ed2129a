"""Mail that is built to crash or stall the parser, and real mail that comes near the same limits."""

import base64
import io
import json

import pytest
import turbohtml
from PIL import Image

from made_up import mail, picture
from mailflock.reading import limits
from mailflock.reading.attachments.pictures import picture_of
from mailflock.reading.mime import parts
from mailflock.reading.mime.parse import parse_mail
from mailflock.reading.mime.screen import is_harmless
from mailflock.reading.text.html import read_html
from servers import run

MULTIPART = b"Content-Type: multipart/mixed; boundary=b\n\n"


def nested(content_type=b"Content-Type: multipart/mixed;"):
    return b"".join(b"%b boundary=%dx\n\n--%dx\n" % (content_type, n, n) for n in range(30_000)) + b"\ntext"


def enclosed(header):
    return header + b"Content-Transfer-Encoding: base64\n\n" + base64.encodebytes(nested())


@pytest.fixture(scope="module")
def deep_mails():
    bodies = (
        nested(),
        nested(b"cONTENT-tYPE:\r\n\tMultiPart/Mixed;\r\n"),
        nested(b"Content-Type: =?utf-8?q?=6Dultipart/mixed?= ;"),
        b"Content-Type: message/rfc822\n\n" * 30_000,
        enclosed(b"Content-Type:\n Message/RFC822\n"),
        enclosed(b"Content-Type:\n =?utf-8?q?=6Dessage/rfc822?=\n"),
        b"Content-Type: multipart/digest; boundary=b\n\n--b\n" + enclosed(b""),
    )
    return [b"Subject: deep\n" + body for body in bodies]


def test_a_scan_gives_deeply_nested_mail_a_batch(deep_mails, tmp_path):
    for number, raw in enumerate(deep_mails):
        (tmp_path / f"{number}.eml").write_bytes(raw)
    rows = map(json.loads, run("scan", "--format", "jsonl", tmp_path).stdout.splitlines())
    assert [(row["subject"], row["error"]) for row in rows] == [("deep", None)] * len(deep_mails)


def test_the_service_gives_deeply_nested_mail_a_batch(deep_mails, service):
    for raw in deep_mails:
        assert service.read(f"/v1/mails/{service.submit(raw)['mail_id']}")["subject"] == "deep"


@pytest.mark.parametrize("before", [b"", MULTIPART + b"--b\n"], ids=["mail", "part"])
@pytest.mark.parametrize(
    "padding",
    [b"a:b\n" * 100_000, b"X: " + b"=? " * 8000 + b"\n", b"X: y\n" + b" z\n" * 200_000],
    ids=["many headers", "encoded words", "many lines"],
)
def test_a_padded_head_is_cut_before_parsing_and_hides_no_text(before, padding):
    raw = before + padding + b"Content-Type: text/html\nContent-Transfer-Encoding: base64\n\naGVsbG8="
    headers = parts.parts_of(raw)[-1].headers
    assert sum(len(value) for values in headers.values() for value in values) < len(padding) / 4
    assert parse_mail(raw).html == ("hello",)


def test_the_parser_is_not_given_more_parts_than_are_read(monkeypatch):
    given, parse = [], parts.parse_email_tree
    monkeypatch.setattr(
        parts, "parse_email_tree", lambda raw, mode: given.append(raw) or parse(raw, mode=mode)
    )
    assert len(parse_mail(MULTIPART + b"--b\n\nx\n" * 100_000).structure) == limits.MAX_PARTS
    assert sum(map(len, given)) < 100 * limits.MAX_PARTS


def test_past_the_bytes_that_are_searched_only_the_start_of_a_deep_part_is_read(monkeypatch):
    levels = b"".join(b"Content-Type: multipart/mixed; boundary=%dx\n\n--%dx\n" % (n, n) for n in range(9))
    raw = levels + b"\nfirst\n--8x\n\n" + b"--\n" * 200_000 + b"--8x\nContent-Type: text/html\n\nlast"
    whole = parse_mail(raw)
    monkeypatch.setattr(parts, "MAX_SEARCHED_BYTES", 3 * len(raw))
    cut = parse_mail(raw)
    assert (whole.plain[0], whole.html, cut.plain[0], cut.html) == ("first", ("last",), "first", ())


def test_the_heads_of_all_parts_share_a_limit():
    part = b"--b\nX: %b\n\ntext\n" % (b"x" * 100_000)
    assert len(parse_mail(MULTIPART + part * 20).plain) == 6


@pytest.mark.parametrize("between", [", ", ",\n "], ids=["one line", "folded"])
def test_a_long_received_chain_and_a_big_to_list_are_read_with_the_body(between):
    received = "Received: from a.example\n\tby b.example; Thu, 1 Jan 2026 01:00:00 +0100\n" * 300
    addresses = tuple(f"person{number}@example.net" for number in range(1000))
    to = between.join(f"=?utf-8?q?Ren=C3=A9?= <{each}>" for each in addresses)
    parsed = parse_mail(f"{received}To: {to}\nSubject: Hello\n\nThe body".encode())
    assert (parsed.addressees, parsed.subject, parsed.plain) == (addresses, "Hello", ("The body",))


@pytest.mark.parametrize("line_end", [b"\n", b"\r\n"])
@pytest.mark.parametrize(
    "raw",
    [
        mail("Grüße", html="<p>Grüße</p>", attachment=picture(1), cte="quoted-printable"),
        MULTIPART + b"--b\nContent-Type: message/rfc822\n\nSubject: inner\n\ntext\n--b--\n--b\n\nepilogue",
        b"Content-Type: multipart/digest; boundary*0=a; boundary*1=b\n\n--ab\n\nTo: x\n\none\n--ab\n--ab--\n",
        b"Content-Type: multipart/mixed; boundary*=us-ascii''a%62\n\n--ab\n\nnever closed\n",
        b"Subject:" + b" =?utf-8?q?=C3=A9?=" * 20 + b" a, b\n\ntext",
        b"Subject: x\nno blank line before the body\n",
    ],
    ids=["attachment", "enclosed", "digest", "unclosed", "encoded words", "no blank line"],
)
def test_a_false_alarm_changes_nothing(raw, line_end, monkeypatch):
    found = []
    for verdict in (True, False):
        monkeypatch.setattr(parts, "is_harmless", lambda _, verdict=verdict: verdict)
        found.append(parse_mail(raw.replace(b"\n", line_end)))
    assert found[0] == found[1]


@pytest.mark.parametrize(
    "subject", [b"=? " * 600 + b"?=x" * 600, b"=? " * 50 + b"?=x" * 5000], ids=["many", "long"]
)
def test_a_line_of_unfinished_encoded_words_is_cut(subject):
    assert parse_mail(b"Subject: %b\n\ntext" % subject).subject.count("=?") == limits.MAX_ENCODED_WORDS_A_LINE


def test_ordinary_mail_goes_to_the_parser_whole():
    assert is_harmless(mail("word " * 5000, html="<p>word</p>", attachment=bytes(100_000), Subject="Grüße"))


@pytest.mark.parametrize("stray", ["</p>", "<p>", "<a>"])
def test_html_of_many_open_tags_is_parsed_in_pieces_and_hides_no_text(stray, monkeypatch):
    given, parse = [], turbohtml.parse
    monkeypatch.setattr(turbohtml, "parse", lambda text, **how: given.append(text) or parse(text, **how))
    markup = "before " + "<span>" * 10_000 + stray * 10_000 + " after"
    assert read_html(markup, is_reply=False).text.split() == ["before", "after"]
    assert ("".join(given), max(each.count("<") for each in given)) == (markup, limits.MAX_TAGS_AT_ONCE)


def is_decoded(content):
    return any(picture_of(content).thumbnail)


def jpeg(**options):
    file = io.BytesIO()
    Image.linear_gradient("L").save(file, "JPEG", progressive=True, **options)
    return file.getvalue()


def test_a_jpeg_with_too_many_scans_is_not_decoded():
    whole = jpeg()
    last_scan = whole[whole.rindex(b"\xff\xda") : -2]
    assert is_decoded(jpeg(comment=b"\xff\xda" * 100))
    assert not is_decoded(whole[:-2] + last_scan * limits.MAX_JPEG_SCANS + whole[-2:])


def test_a_picture_with_too_many_chunks_is_not_decoded():
    whole, comment = jpeg(), b"\xff\xfe\x00\x03x"
    assert is_decoded(whole[:2] + comment * 100 + whole[2:] + bytes(200_000))
    assert not is_decoded(whole[:2] + comment * 50_000 + whole[2:])
