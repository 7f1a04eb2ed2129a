"""What an erasure takes besides the mail, and what it says that it took."""

import pytest

from made_up import copy, note
from mailflock import Envelope
from mailflock.engine.ids import stored_id
from mailflock.features.alerts.alerts import ALERTS
from mailflock.features.alerts.reported import REPORTERS
from mailflock.features.audit.trail import trail
from mailflock.features.evidence.finding import by_id
from mailflock.features.evidence.reports import REPORTS, file_report
from mailflock.features.privacy.erasure import erase_address, erase_mail
from mailflock.features.verdicts.across_streams import Campaign
from mailflock.features.verdicts.verdicts import new_verdict
from mailflock.store.tables import PINS
from windows import OPERATOR


def test_an_alert_goes_with_the_mail_that_raised_it_even_after_the_window(open_detector):
    detector = open_detector(alert_recipients=1, window_size=2)
    stream = detector.stream("default")
    mails = [
        detector.submit(note(at), Envelope(user=f"user{at}", recipients=(f"to{at}@far.example",)))
        for at in range(4)
    ]
    assert erase_mail(stream, stored_id(mails[0].mail_id), OPERATOR)
    assert erase_address(stream, "to3@far.example", OPERATOR) == 1
    assert [each.user for _, each in ALERTS.scan(stream)] == ["user1", "user2"]


def test_erasing_an_address_that_only_reported_says_so(open_detector):
    detector = open_detector()
    stream, mail = detector.stream("default"), detector.submit(copy(1, 0))
    file_report(stream, by_id(stream, stored_id(mail.mail_id)), "spam", "ann@example.org", detector.settings)
    assert [erase_address(stream, "ann@example.org", OPERATOR) for _ in range(2)] == [1, 0]
    assert (REPORTS.count(stream), [each.event for each in trail(stream, None, 5).items]) == (0, ["erased"])


@pytest.mark.parametrize("by", ["mail", "address"])
def test_a_mail_also_leaves_the_verdict_that_another_stream_has_of_it(open_detector, by):
    detector = open_detector(streams=["default", "other"])
    stream, other = streams = list(detector.streams.values())
    mails = [detector.submit(copy(1, at), Envelope(recipients=(f"to{at}@far.example",))) for at in range(2)]
    campaign = Campaign(stream, stored_id(mails[0].batch_id), streams, detector.model)
    campaign.give(new_verdict("hold", OPERATOR, None, stream.now), OPERATOR, streams)
    erased, kept = (stored_id(each.mail_id) for each in mails)
    if by == "mail":
        assert erase_mail(stream, erased, OPERATOR, streams)
    else:
        assert erase_address(stream, "to0@far.example", OPERATOR, streams) == 1
    assert [each.id for _, pin in PINS.scan(other) for each in pin.members] == [kept]


def test_an_erasure_forgets_who_reported_a_mail(open_detector):
    detector = open_detector()
    stream, mail_id = detector.stream("default"), stored_id(detector.submit(copy(1, 0)).mail_id)
    for reporter in ("ann@example.org", "bob@example.org"):
        file_report(stream, by_id(stream, mail_id), "spam", reporter, detector.settings)
    erase_address(stream, "ann@example.org", OPERATOR)
    assert len(REPORTERS.get(stream, mail_id).keys) == 1
    erase_mail(stream, mail_id, OPERATOR)
    assert REPORTERS.count(stream) == 0
