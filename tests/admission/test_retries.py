"""A mail that comes again counts once, and gets what today's verdicts and rules say."""

import pytest

from made_up import copy, mail, note
from mailflock import Envelope
from mailflock.engine.ids import stored_id
from mailflock.features.corrections.merging import merge
from mailflock.features.verdicts.verdicts import lift
from mailflock.store.submission import Submission
from windows import OPERATOR, give


def sender(detector):
    """Returns a function that sends a mail, after checking that a dry run foresees the answer."""

    def send(raw, key):
        admission, submission = detector.admission, Submission(raw, Envelope(), idempotency_key=key)
        tried = admission.try_out(admission.read_whole(submission, detector.stream("default"))).member
        answer = detector.submit(raw, idempotency_key=key)
        assert (tried.action, tried.reason) == (answer.action, answer.reason)
        return answer

    return send


@pytest.mark.parametrize("action", ["reject", "hold", "defer", "allow"])
@pytest.mark.parametrize("raw", [copy(1, 0), note(1), mail("", Subject="")], ids=["copy", "note", "empty"])
def test_the_mail_that_opened_a_batch_gets_its_verdict_when_it_comes_again(open_detector, raw, action):
    send = sender(detector := open_detector())
    first = send(raw, "k")
    give(detector, first.batch_id, action)
    again = send(raw, "k")
    assert (again.mail_id, again.batch_size) == (first.mail_id, 1)
    assert (again.action, again.reason) == (action, "verdict")
    lift(detector.stream("default"), stored_id(first.batch_id), OPERATOR)
    assert send(raw, "k").reason == "default"


def test_every_mail_of_a_batch_gets_its_verdict_when_it_comes_again(open_detector):
    send = sender(detector := open_detector())
    (batch_id,) = {send(copy(1, n), str(n)).batch_id for n in range(30)}
    give(detector, batch_id, "reject")
    assert {(each.action, each.batch_size) for each in (send(copy(1, n), str(n)) for n in range(30))} == {
        ("reject", 30)
    }


@pytest.mark.parametrize("gives_verdict", [{}, {"verdict_for": "1h"}])
def test_the_opening_mail_meets_a_rule_that_its_batch_has_since_reached(open_detector, gives_verdict):
    send = sender(open_detector(rules=[{"name": "r", "action": "defer", "min_size": 3} | gives_verdict]))
    assert [send(copy(1, n), str(n)).action for n in (0, 1, 2, 0)] == ["tag", "tag", "defer", "defer"]


def test_a_retry_follows_its_mail_into_a_merged_batch(open_detector):
    send = sender(detector := open_detector())
    source, target = send(copy(1, 0), "a"), send(copy(2, 0), "b")
    give(detector, target.batch_id, "hold")
    merge(detector.stream("default"), stored_id(source.batch_id), stored_id(target.batch_id), OPERATOR)
    again = send(copy(1, 0), "a")
    assert (again.batch_id, again.batch_size, again.action) == (target.batch_id, 2, "hold")
