from dataclasses import replace

import pytest

from mailflock.reading.envelope import Envelope
from mailflock.reading.identity import retry_key

ENVELOPE = Envelope(mail_from="a@example.org", recipients=("b@x.example", "c@x.example"), server="mx")
MAIL = b"Subject: Hi\r\nMessage-ID: <1@example.org>\r\nDate: 2 Mar 2026\r\n\r\nText\r\n"


def test_what_changes_in_transit_leaves_the_key_alone():
    later = b"Received: by mx\r\n" + MAIL.replace(b"Hi", b"[SPAM] Hi").replace(b"-ID: ", b"-Id:\r\n\t")
    envelope = replace(
        ENVELOPE, recipients=("C@x.example", "b@x.example"), client_address="::1", queue_id="2"
    )
    assert retry_key(later, envelope) == retry_key(MAIL, ENVELOPE)


@pytest.mark.parametrize(
    ("raw", "envelope"),
    [
        (MAIL.replace(b"<1@", b"<2@"), ENVELOPE),
        (MAIL.replace(b"2 Mar", b"3 Mar"), ENVELOPE),
        (b"Content-Type: application/octet-stream\r\n" + MAIL, ENVELOPE),
        (b"From: other@example.org\r\n" + MAIL, ENVELOPE),
        (MAIL + b"More\r\n", ENVELOPE),
        (MAIL, replace(ENVELOPE, mail_from="")),
        (MAIL, replace(ENVELOPE, recipients=("b@x.example",))),
    ],
)
def test_another_mail_or_envelope_has_another_key(raw, envelope):
    assert retry_key(raw, envelope) != retry_key(MAIL, ENVELOPE)


def test_without_a_message_id_the_subject_tells_mails_apart():
    assert retry_key(b"Subject: Up\r\n\r\n", ENVELOPE) != retry_key(b"Subject: Down\r\n\r\n", ENVELOPE)


@pytest.mark.parametrize(("host", "keys"), [("mx", 1), ("elsewhere", 2)])
def test_a_message_id_and_date_that_our_own_postfix_made_do_not_count(host, keys):
    def key(queue_id):
        head = f"Subject: Hi\r\nMessage-Id: <20260302100000.{queue_id}@{host}>\r\nDate: {queue_id}\r\n\r\n"
        return retry_key(head.encode(), replace(ENVELOPE, queue_id=queue_id))

    assert len({key("A1B2C3D4"), key("E5F6A7B8")}) == keys
