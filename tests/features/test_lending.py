"""A rule's verdict in the outbound stream, and what is kept of held mail for its release."""

import pytest

from made_up import CALL, note, notice
from mailflock import Envelope
from mailflock.engine.ids import stored_id
from mailflock.features.evidence.finding import by_id
from mailflock.features.evidence.reports import file_report
from mailflock.features.incidents.freeing import why_held_stays
from mailflock.features.incidents.held_mail import HELD
from mailflock.features.privacy.erasure import erase_address
from mailflock.features.verdicts import verdicts
from mailflock.features.verdicts.terms import terms_of
from mailflock.store.queries import batch_named
from mailflock.store.tables import LOANS
from windows import OPERATOR, give

RULE = {"name": "users", "action": "hold", "min_spam_reports": 2, "verdict_for": "1d"}
OTHER = "Write back today about your overdue parcel refund at https://bait.example/"


@pytest.fixture
def detector(open_detector):
    return open_detector(streams=["default", "outbound"], outbound_stream="outbound", rules=[RULE])


def report(detector, kind, mails, who="user"):
    stream = detector.stream("default")
    for at, each in enumerate(mails):
        file_report(stream, by_id(stream, stored_id(each.mail_id)), kind, f"{who}{at}", detector.settings)


def set_off_the_rule(detector):
    mails = [detector.submit(notice(number, CALL)) for number in range(2)]
    report(detector, "spam", mails)
    assert detector.submit(notice(2, CALL)).reason == "rule:users"
    return mails


def sent(detector, number, line=CALL):
    return detector.submit(notice(number, line), stream="outbound").action


def test_a_rules_verdict_its_extension_and_its_lift_reach_the_outbound_stream(detector):
    first, _ = set_off_the_rule(detector)
    assert [sent(detector, 3), sent(detector, 4, OTHER)] == ["hold", "tag"]
    report(detector, "spam", [detector.submit(notice(5 + at, OTHER)) for at in range(3)], "other")
    assert detector.submit(notice(8, OTHER)).action == "hold"
    assert sent(detector, 9, OTHER) == "hold"
    verdicts.lift(detector.stream("default"), stored_id(first.batch_id), OPERATOR)
    assert sent(detector, 10) == "tag"


def test_a_lent_verdict_ends_when_the_reports_are_taken_back(detector):
    report(detector, "ham", set_off_the_rule(detector))
    assert sent(detector, 3) == "tag"


def test_a_person_who_confirms_a_rules_verdict_does_not_judge_the_earlier_honest_mail(detector):
    detector.submit(notice(9))
    first, _ = set_off_the_rule(detector)
    give(detector, first.batch_id, "hold")
    assert [detector.submit(notice(3, line)).action for line in (CALL, "")] == ["hold", "tag"]


def test_the_sweep_lends_what_a_worker_left_undone_but_not_over_a_persons_verdict(detector):
    stream = detector.stream("default")
    lend, stream.lend = stream.lend, lambda: None
    first, _ = set_off_the_rule(detector)
    assert sent(detector, 3) == "tag"
    stream.lend = lend
    detector.sweep()
    there = detector.submit(notice(4, CALL), stream="outbound")
    assert (there.action, LOANS.count(stream)) == ("hold", 0)
    give(detector, there.batch_id, "reject")
    verdicts.lift(stream, stored_id(first.batch_id), OPERATOR)
    assert sent(detector, 5) == "reject"


def test_without_text_and_after_the_window_a_mixed_batch_still_stays_held(open_detector):
    detector = open_detector(keep_text=False, window_size=10)
    stream = detector.stream("default")
    batch = [detector.submit(notice(number, CALL * (number < 3))) for number in range(4)][-1].batch_id
    give(detector, batch, "hold")
    for number in (4, 5):
        detector.submit(notice(number, CALL * (number < 5)), Envelope(queue_id=f"Q{number}"))
    assert "has a link, or" in terms_of(batch_named(stream, stored_id(batch))).sentence
    for number in range(12):
        detector.submit(note(number))
    verdicts.lift(stream, stored_id(batch), OPERATOR)
    assert len(why_held_stays(stream, dict(HELD.scan(stream)), detector.model)) == 2
    erase_address(stream, "billing@pay.example", OPERATOR)
    assert [held.mail for _, held in HELD.scan(stream)] == [None, None]
