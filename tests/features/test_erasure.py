"""What an erasure takes besides the mail, and what it says that it took."""

from made_up import copy, note
from mailflock import Envelope
from mailflock.engine.ids import stored_id
from mailflock.features.alerts.alerts import ALERTS
from mailflock.features.audit.trail import trail
from mailflock.features.evidence.finding import by_id
from mailflock.features.evidence.reports import REPORTS, file_report
from mailflock.features.privacy.erasure import erase_address, erase_mail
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
