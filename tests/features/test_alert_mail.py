"""What is mailed to the postmaster, and when. tests/milter sends it through Postfix."""

from email import message_from_bytes, policy

import pytest

from made_up import copy, note
from mailflock.engine.ids import stored_id
from mailflock.engine.pin import Verdict
from mailflock.features.alerts.alerts import standing_alerts
from mailflock.features.alerts.mailing import mail_alerts, mail_summary
from mailflock.features.alerts.outbox import Way, count_waiting, take_due
from mailflock.features.alerts.summary import WEEK
from mailflock.features.alerts.troubles import note_trouble
from mailflock.features.audit.trail import Author
from mailflock.features.evidence.finding import by_id
from mailflock.features.evidence.reports import file_report
from mailflock.features.verdicts.verdicts import give
from mailflock.reading.envelope import Envelope
from windows import OPERATOR

MAILED = {"alert_to": ["postmaster@example.net"], "alert_from": "mailflock@example.net"}


def mailed(detector, chore=mail_alerts):
    """Returns the mails that one round of a chore hands over."""
    sent = []
    chore(detector.models, list(detector.streams.values()), detector.settings, sent.append)
    return sent


def parsed(raw):
    mail = message_from_bytes(raw, policy=policy.default)
    return mail["Subject"], mail.get_content().replace("\r\n", "\n")


def trouble(detector, topic, stream="default", text="The agent on {} is missing."):
    note_trouble(detector.stream(stream), detector.settings, "agent", topic, text and text.format(topic))


def test_later_alerts_of_all_streams_and_workers_are_gathered_into_one_mail(open_detector, pass_time):
    first, second = (
        open_detector(streams=["default", "b"], alert_mail_pause="5m", **MAILED) for _ in range(2)
    )
    trouble(first, "mx0")
    ((subject, text),) = map(parsed, mailed(first))
    assert subject == "mailflock: an agent is missing or stuck"
    assert text.startswith("The agent on mx0 is missing.\n")
    for number in range(1, 31):
        trouble(second, f"mx{number}", ["default", "b"][number % 2])
    assert mailed(first) == mailed(second) == []
    pass_time(second.models, 301)
    ((subject, text),) = map(parsed, mailed(second))
    assert subject.endswith(", and 29 more alerts")
    assert (text.count("The agent on"), "10 more: an agent" in text) == (20, True)
    pass_time(second.models, 301)
    assert mailed(second) == []


def test_each_way_out_has_its_own_copy_of_an_alert(open_detector):
    detector = open_detector(webhook_url="http://127.0.0.1:1/", webhook_secret="a-long-secret", **MAILED)
    stream = detector.stream("default")
    trouble(detector, "mx1")
    assert [len(take_due(stream, Way.WEBHOOK, 9, 30)) for _ in range(2)] == [1, 0]
    assert len(mailed(detector)) == 1
    assert [count_waiting(stream, way) for way in Way] == [1, 0]


def test_a_trouble_has_one_alert_while_it_lasts(open_detector):
    detector = open_detector()
    for text in ("Missing.", "Still missing.", None, None, "Missing again."):
        trouble(detector, "mx1", text=text)
    found = standing_alerts([detector.stream("default")], 9, None).items
    assert {each.alert.headline: each.in_words for each in found} == {
        "Missing.": "dealt with",
        "Missing again.": "open",
    }


@pytest.mark.parametrize(
    ("settings", "way"),
    [
        ({}, "mailflock incident "),
        ({"url": "https://mx.example/flock/"}, "https://mx.example/flock/batches/"),
    ],
)
def test_an_alert_leads_to_its_batch(open_detector, settings, way):
    detector = open_detector(alert_recipients=2, **MAILED, **settings)
    batch = [detector.submit(copy(1, number), Envelope(user="ann")) for number in range(2)][-1].batch_id
    assert f"See:     {way}{batch}\n" in parsed(mailed(detector)[0])[1]


def test_a_hostile_subject_stays_one_line_of_the_body(open_detector):
    detector = open_detector(alert_recipients=1, **MAILED)
    subject = b"Subject: =?utf-8?q?Hi=0D=0ABcc:_x@evil.example=0A.=0A=1B[2J_=C3=A9?=\n"
    detector.submit(subject + b"From: a@example.org\n\nSome text\n", Envelope(user="ann"))
    (raw,) = mailed(detector)
    assert (raw.isascii(), b"evil" in raw.partition(b"\r\n\r\n")[0], b"=1B" in raw) == (True, False, False)
    (line,) = (each for each in parsed(raw)[1].splitlines() if "evil" in each)
    assert (line.split()[:2], line[-1]) == (["Subject:", "Hi"], "é")


def test_only_the_very_mail_that_was_sent_is_exempt(open_detector):
    detector = open_detector(alert_recipients=2, **MAILED)
    stream = detector.stream("default")
    trouble(detector, "mx1")
    (raw,) = mailed(detector)
    forgeries = [
        raw + b"Buy now\r\n",
        raw.replace(b"Subject: mailflock:", b"Subject: Buy now:"),
        b"Subject: Buy now\r\n" + raw,
        raw.replace(b"text/plain", b"text/html"),
        raw.replace(b"<mailflock.", b"<mailflock.0"),
    ]
    for each in forgeries:
        batch = stored_id(detector.submit(each).batch_id)
        give(stream, batch, Verdict("hold", stream.now, "a", whole_template=True), OPERATOR)
    reasons = [detector.submit(each).reason for each in forgeries]
    assert (reasons[0], "exempt:alert" in reasons) == ("verdict", False)
    relayed = b"Received: by mx\n" + raw.replace(b"\r\n", b"\n")
    answers = [detector.submit(relayed, Envelope(client_address="127.0.0.1")) for _ in range(3)]
    assert {(each.action, each.reason, each.alert_id) for each in answers} == {("tag", "exempt:alert", None)}


def test_each_week_is_summed_up_once(open_detector, pass_time):
    detector = open_detector(streams=["default", "idle"], **MAILED)
    stream = detector.stream("default")
    batch = stored_id([detector.submit(copy(1, at)) for at in range(2)][-1].batch_id)
    give(stream, batch, Verdict("hold", stream.now, "a", whole_template=True), OPERATOR)
    for at in range(2, 5):
        detector.submit(copy(1, at), Envelope(queue_id=f"Q{at}"))
    for event, mails in (("released", 1), ("recalled", 5), ("recalled", 2)):
        stream.transact(lambda tx, event=event, mails=mails: Author("a").sign(tx, event, batch, mails=mails))
    assert mailed(detector, mail_summary) == []
    pass_time(detector.models, WEEK)
    ((subject, text),) = map(parsed, mailed(detector, mail_summary))
    assert subject == "mailflock: last week, 3 held, 1 released, 7 recalled"
    assert ("3  still held now" in text, "idle" in text) == (True, False)
    assert mailed(detector, mail_summary) == []
    pass_time(detector.models, WEEK)
    assert "0 held, 0 released, 0 recalled" in parsed(*mailed(detector, mail_summary))[0]


@pytest.mark.parametrize(
    ("settings", "raised"), [({}, [0, 0, 0, 0, 0, 0, 1, 1]), ({"alert_reports": 0}, [0] * 8)]
)
def test_many_reports_on_one_mail_raise_one_alert(open_detector, settings, raised):
    detector = open_detector(**settings)
    stream = detector.stream("default")

    def report(mail, reporter, kind="spam"):
        file_report(stream, by_id(stream, stored_id(mail.mail_id)), kind, reporter, detector.settings)
        return len(standing_alerts([stream], 9, None).items)

    assert not any(report(detector.submit(copy(1, at)), f"u{at}") for at in range(5))
    to_list = detector.submit(note(1), Envelope(recipients=("staff@example.net",)))
    steps = [("a",), ("a",), ("b",), ("c",), ("c", "ham"), ("d",), ("e",), ("f",)]
    assert [report(to_list, *each) for each in steps] == raised
