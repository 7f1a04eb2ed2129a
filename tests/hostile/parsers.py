"""For each parser of ours, what must hold for any bytes, and some bytes to start from."""

import io
import math
import struct
import tempfile
from contextlib import suppress
from pathlib import Path

import msgspec

from attached import KINDS
from benchmarks.hostile_mails import HOSTILE
from made_up import copy, mail, mbox, note, picture
from mailflock.errors import InputError
from mailflock.features.explanations.template import pieces_of
from mailflock.learning.labelled.label_table import table_rows
from mailflock.reading.attachments.readers import FileContent, combined, kind_of, reader_for
from mailflock.reading.authentication import is_vouched_for
from mailflock.reading.layout import FINGERPRINT_BYTES
from mailflock.reading.limits import MAX_NESTING, MAX_PARTS
from mailflock.reading.mail import Attachment
from mailflock.reading.mailboxes.mbox import has_several_mails, split_mbox
from mailflock.reading.mime.headers import split_head
from mailflock.reading.mime.parse import parse_mail
from mailflock.reading.reading import read
from mailflock.server.api.submitting.posted_files import from_bulk, timed_by_headers
from mailflock.server.milter.codec.packets import ProtocolError
from mailflock.server.milter.codec.state import Content, Conversation
from mailflock.settings import Settings
from mailflock.store.interface import pack, unpack_mail
from mailflock.store.submission import Submission, member_of
from milter import mta

# Too long for the screen to let it pass unseen. Mail that starts with the other is always taken apart.
_LONG, _SUSPECT = b"\n" + b"x" * 4096, b"X-Suspect: message/rfc822\n"
_SETTINGS = Settings()


def _unguarded_member(raw):
    """Returns the mail's record. A reading blames any fault on the mail, which would hide ours."""
    try:
        reading = read(raw, len(raw))
        reading.open_files()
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
_JSON = b'{"message": "To: a@b.example\\nDate: 2 Mar 2026 10:00\\n\\nx", "recipients": ["a@b.example"],'
_RESULTS = b"mx; dkim=pass (good) header.d=bank.example;\n spf=fail smtp.mailfrom=a@b.example\n\n"
_CONVERSATION = [mta.offer(), mta.macros(b"C", server="mx"), mta.connect(), mta.envelope()]

PARSERS = {
    "mail": (check_mail, _MAILS),
    "attachment": (
        check_attachment,
        [KINDS[name]("Some words of text", "https://a.example/") for name in _OWN_READERS],
    ),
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
