"""Our reading of the test messages of stalwartlabs/mail-parser, against that parser's."""

import json

import pytest

from mailflock.reading.mime.parse import parse_mail

NAMES = [*(f"rfc/{n:03}" for n in range(10)), *(f"thirdparty/{n:03}" for n in range(20))]

# Where a mail is malformed, the two parsers may salvage it differently. These pin our reading.
OUR_TEXTS = {
    # Junk after the end of base64 is dropped, not decoded; base64 that is all junk stays a text part.
    "thirdparty/002": ["päivää\n", "yötä vaan.\n", "\ufffd\ufffd\ufffdj\x07"],
    # A boundary counts only at the start of a line (RFC 2046, section 5.1.1).
    "thirdparty/005": [*["Test message\n"] * 3, "『世界人権宣言』", "invalid--1--\n"],
}
OUR_ATTACHMENT_COUNTS = {
    "thirdparty/002": 0,
    # Three enclosed mails are cut short. The outer boundary ends each (RFC 2046, section 5.1.2).
    "thirdparty/015": 3,
}


@pytest.fixture(params=NAMES)
def readings(request, corpus):
    path = corpus / "mime" / request.param
    expected = json.loads(path.with_suffix(".json").read_bytes())
    return request.param, parse_mail(path.with_suffix(".eml").read_bytes()), expected


def test_subjects_agree(readings):
    _, parsed, expected = readings
    subjects = [
        each["value"]["Text"] for each in expected["parts"][0]["headers"] if each["name"] == "subject"
    ]
    assert parsed.subject == "".join(subjects)


def test_texts_agree(readings):
    name, parsed, expected = readings
    bodies = [
        expected["parts"][at]["body"] for at in sorted({*expected["text_body"], *expected["html_body"]})
    ]
    plain, html = (
        [each[kind].replace("\r\n", "\n") for each in bodies if kind in each] for kind in ("Text", "Html")
    )
    assert (list(parsed.plain), list(parsed.html)) == (OUR_TEXTS.get(name, plain), html)


def test_attachments_agree(readings):
    name, parsed, expected = readings
    parts = [expected["parts"][at] for at in expected["attachments"]]
    assert len(parsed.attachments) == OUR_ATTACHMENT_COUNTS.get(name, len(parts))
    for ours, part in zip(parsed.attachments, parts, strict=False):
        ((kind, content),) = part["body"].items()
        if kind == "Message":
            assert ours.content_type == "message/rfc822"
        elif not part["is_encoding_problem"]:
            assert ours.content == (content.encode() if isinstance(content, str) else bytes(content))
