"""For each parser of ours, what must hold for any bytes, and some bytes to start from."""

import io
import math
import re
import struct
import tempfile
from contextlib import suppress
from pathlib import Path

import msgspec

from attached import KINDS
from benchmarks.hostile_mails import HOSTILE
from made_up import copy, fingerprint, mail, mbox, note, picture
from mailflock.engine.batch import empty_batch
from mailflock.engine.member import Member
from mailflock.engine.pin import Pin
from mailflock.errors import InputError
from mailflock.features.explanations.template import pieces_of
from mailflock.features.models.files import load_model
from mailflock.kernel import native
from mailflock.learning.labelled.label_table import table_rows
from mailflock.reading.attachments.readers import FileContent, combined, kind_of, reader_for
from mailflock.reading.authentication import is_vouched_for
from mailflock.reading.blocks import LeftOut
from mailflock.reading.bounces import returned_in
from mailflock.reading.fingerprint import Fingerprint
from mailflock.reading.layout import FINGERPRINT_BYTES
from mailflock.reading.limits import MAX_NESTING, MAX_PARTS
from mailflock.reading.mail import Attachment, Mail, address_in
from mailflock.reading.mailboxes.mbox import has_several_mails, split_mbox
from mailflock.reading.mime.headers import split_head
from mailflock.reading.mime.parse import parse_mail
from mailflock.reading.reading import Reading, read
from mailflock.server.api.submitting.posted_files import from_bulk, timed_by_headers
from mailflock.server.milter.codec.packets import ProtocolError
from mailflock.server.milter.codec.state import Content, Conversation
from mailflock.settings import Settings
from mailflock.store.change import Posting
from mailflock.store.interface import pack, unpack_mail
from mailflock.store.submission import Submission, member_of
from milter import mta
from reference import same, scores

# Too long for the screen to let it pass unseen. Mail that starts with the other is always taken apart.
_LONG, _SUSPECT = b"\n" + b"x" * 4096, b"X-Suspect: message/rfc822\n"
_SETTINGS, _MODEL = Settings(), load_model(None)


def _unguarded_member(raw):
    """Returns the mail's record. A reading blames any fault on the mail, which would hide ours."""
    try:
        reading = read(raw, len(raw))
        reading.open_files()
        same.check_reading(reading)
        return member_of(Submission(raw), reading, reading.sketch(), _SETTINGS, now=2e9)
    except InputError as error:
        raise (error.__cause__ if "could not be read" in str(error) else error) from None


def check_mail(data):
    for raw in (data, data + _LONG, _SUSPECT + data + _LONG):
        with suppress(InputError):
            parsed = parse_mail(raw)
            assert len(parsed.structure) <= MAX_PARTS
            assert max(int(each.split()[0]) for each in parsed.structure) <= MAX_NESTING
            member = _unguarded_member(raw)
            assert unpack_mail(pack(member)) == member
            assert len(member.fingerprint.views) == FINGERPRINT_BYTES
            assert parsed.time is None or math.isfinite(parsed.time)


def check_head(data):
    for outermost in (False, True):
        head, body_start = split_head(data, 0, len(data), outermost=outermost)
        assert 0 <= body_start <= len(data)
        assert b"\n\n" not in head


def check_mbox(data):
    whole, small = (list(split_mbox(io.BytesIO(data), limit)) for limit in (len(data), 10))
    assert len(small) == len(whole)
    assert sum(len(each) for each in whole if isinstance(each, bytes)) <= len(data)
    assert len(whole) > 1 or not has_several_mails(data)


def check_bulk(data):
    try:
        items = from_bulk(io.BytesIO(data), 1000, "key")
    except InputError:
        return
    keys = [each.idempotency_key for each in map(timed_by_headers, items) if isinstance(each, Submission)]
    assert len(set(keys)) == len(keys)


def check_labels(data):
    with tempfile.NamedTemporaryFile(buffering=0) as file, suppress(InputError):
        file.write(data)
        numbers = [number for number, _ in table_rows(Path(file.name))]
        assert numbers == sorted(set(numbers))


def check_authentication(data):
    vouched = is_vouched_for(b"From: a@bank.example\nAuthentication-Results: " + data, "bank.example", ["mx"])
    assert not vouched or all(each in data.lower() for each in (b"mx", b"pass", b"bank"))


def check_template(data):
    texts = data.decode(errors="replace").split("|")[:8]
    fixed = [word for piece in pieces_of(texts) if piece.text for word in piece.text.split()]
    assert any(all(word in text for word in fixed) for text in texts)


def check_milter(data):
    def content_of(*pieces):
        conversation, content = Conversation(), []
        with suppress(ProtocolError):
            for piece in pieces:
                for event in conversation.receive(piece):
                    content.append(event.data if isinstance(event, Content) else type(event).__name__)
                    if content[-1] == "Quit":
                        return content
        return content

    assert content_of(data) == content_of(data[: len(data) // 3], data[len(data) // 3 :])


def check_text(data):
    """Puts pieces of any text straight into a mail's fields, so that no parser stands before the kernel."""
    text, markup, subject, author, other, *_ = *data.decode(errors="surrogateescape").split("\0"), *[""] * 4
    headers = {"from": author, "to": other, "reply-to": other, "message-id": other, "date": subject}
    headers |= {"content-type": author, "list-post": "", "in-reply-to": other} if len(data) % 2 else {}
    html = (markup.encode(errors="replace").decode(),) if markup else ()
    parsed = Mail(headers, subject, subject, (), address_in(author), (), (text,), html, (), (author, other))
    (reading := Reading(b"", LeftOut()))._mail, reading.returned = parsed, returned_in(parsed)
    for step in (reading._render, reading._hash_files, reading._note_findings):
        step()
    same.check_reading(reading)


def check_choice(data):
    """Takes the bytes as fingerprints, which a store might hold if it is damaged."""
    pieces = [data[at:].ljust(FINGERPRINT_BYTES, b"\0")[:FINGERPRINT_BYTES] for at in range(0, 900, 100)]
    subjects = data[::7].decode(errors="replace")
    mail, *others = (Fingerprint(each, b"", subjects[at : at + each[0]]) for at, each in enumerate(pieces))
    members = [Member(bytes([at] * 8), 0, 0, each) for at, each in enumerate(others)]
    batches = [empty_batch(0)._replace(exemplars=members[at : at + 2]) for at in range(0, 6, 2)]
    batches = [each.with_counts(in_window=1 + size) for each, size in zip(batches, mail.views, strict=False)]
    batches[0] = batches[0]._replace(pin=Pin(groups=(tuple(members[6:]),)) if len(data) % 2 else None)
    same.check_pair(_MODEL, mail, others[0])
    same.check_choice(_MODEL, mail, batches)


def check_index(data):
    lists = [
        b"".join(bytes([byte % 16] * 8) for byte in each[:20]) + each[20:27] for each in data.split(b"|")[:30]
    ]
    assert native.best_voted(lists, 8, 1 / 16) == scores.best_voted(lists, 8, 1 / 16)
    known, expected = dict(enumerate(lists)), dict(enumerate(lists))
    postings = [Posting(range(byte % 7, 40, 3), bytes([byte % 16] * 8), byte // 32) for byte in data[:10]]
    native.apply_postings(known, postings)
    scores.apply_postings(expected, postings)
    assert known == expected
    assert native.pieces_of(5, data) == re.findall(b".{5}", data, re.DOTALL)
    start, end = sorted([data[0], len(data) - data[-1] % 4]) if data else (0, 9)
    found = re.compile(rb"\n\r?\n").search(data, start, max(0, end))
    assert native.blank_line_in(data, start, end) == (found.start() if found else -1)
    assert native.with_bare_line_ends(data) == data.replace(b"\r\n", b"\n")


def check_attachment(data):
    """The sandbox would hide a reader's faults. These errors only say that a file is damaged."""
    file = Attachment("", "a.html", data)
    with suppress(ValueError, IndexError, OverflowError, RecursionError, struct.error, OSError, InputError):
        if kind_of(file):
            opened = combined([reader_for(file)(file, 0)])
            assert msgspec.msgpack.decode(msgspec.msgpack.encode(opened), type=FileContent) == opened


_OWN_READERS = ("a.html", "a.doc", "html.dat", "rtf.dat", "a.msg")
_MAILS = [
    mail(
        "Grüße\n> quoted\n-- \nKim", html="<p style=color:#fff>a<a href=http://a.example/b>", Subject="Grüße"
    ),
    mail(attachment=picture(1, size=(8, 6)), cte="base64", Date="Mon, 02 Mar 2026 10:00:00 +0100"),
    *(make(150) for name, make in HOSTILE.items() if "400 megapixels" not in name),
]
_TEXTS = [
    "CAUTION: Do not click links from an external sender.\n\n----\nPay DE89 3704 0044 0532 0130 00, or call"
    " +1 (808) 555-O142.\n\nWrite to Kim@Shop.example. ﬁne ½ İ 包裹已到 สวัสดี 한국\n\n"
    "See https://safe.example/?u=https%3A%2F%2Fbit.ly%2Fa and www.shop.example/a-b?c\n>From here\n\n"
    "Confidential: tell us if you got this in error.\n-- \nKim\n\0\0[EXT] Re: [PATCH] Offer (1)\0"
    "Shop <no-reply@shop.example>; boundary=--=_1\0<1.a@b.example>\ncontent-id:<A1>",
    "A note that is long enough to be one.\n\n__________\nJoin the meeting\nMeeting ID 1\n__________\n"
    "Sent from my phone\0<div style='color:red'><p>First of the paragraphs<p>Second of them<p>And a third one"
    "<p>1A1zP1eP5QGefi2DMPTfTL5SLmv7DivfNa</div><a href='tel:+4930123456789'>a</a><img src='cid:a1'>"
    "<a href='http://u@docs.shop.example:80/x/'>b</a>\0Hello\0a@shop.example\0Ö <b@c.example>",
    "> Only a quote of words\nSubject: Undelivered\nFrom: A <a@b.example>\0\0\0mailer-daemon@a.example",
]
_JSON = b'{"message": "To: a@b.example\\nDate: 2 Mar 2026 10:00\\n\\nx", "recipients": ["a@b.example"],'
_RESULTS = b"mx; dkim=pass (good) header.d=bank.example;\n spf=fail smtp.mailfrom=a@b.example\n\n"
_CONVERSATION = [mta.offer(), mta.macros(b"C", server="mx"), mta.connect(), mta.envelope()]

PARSERS = {
    "mail": (check_mail, _MAILS),
    "attachment": (
        check_attachment,
        [KINDS[name]("Some words of text", "https://a.example/") for name in _OWN_READERS],
    ),
    "text": (check_text, [each.encode() for each in _TEXTS]),
    "choice": (check_choice, [fingerprint(each).views * 2 for each in _MAILS[:3]]),
    "index": (check_index, [b"abc|a|\n\r\n|abcd|bq|" + bytes(range(40)) + b"\n\n"]),
    "head": (check_head, _MAILS),
    "mbox": (check_mbox, [mbox([b"To: a\n\n>From b\n", note(1)]), b"From a\nTo: b\n\nFrom c\nTo: d\n"]),
    "bulk": (check_bulk, [mbox(_MAILS[:2]), _JSON + b' "received_at": "2026-03-02T10:00:00Z"}\n{}\n']),
    "labels": (
        check_labels,
        [b'title\nmail,batch,kind\n"a.eml",1,ham\n', "mail\tbatch\na\t1".encode("utf-16")],
    ),
    "authentication": (check_authentication, [_RESULTS]),
    "template": (check_template, ["Dear Kim, your order 1|Dear Li, your order 22|注文 your order".encode()]),
    "milter": (check_milter, [b"".join([*_CONVERSATION, mta.content(copy(1, 1)), mta.END, mta.ABORT])]),
}
