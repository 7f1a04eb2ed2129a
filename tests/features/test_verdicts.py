import pytest

from made_up import copy, fingerprint, mail, note, words
from mailflock.detector import Detector
from mailflock.engine.ids import stored_id
from mailflock.errors import InputError, NotFoundError
from mailflock.features.audit import trail as audit
from mailflock.features.incidents.held_mail import still_held
from mailflock.features.incidents.queue_ids import queue_ids
from mailflock.features.privacy.erasure import erase_address, erase_mail
from mailflock.features.verdicts import verdicts
from mailflock.features.verdicts.preview import reach_of
from mailflock.reading.envelope import Envelope
from mailflock.settings.loading import Settings
from mailflock.store.queries import batch_named
from mailflock.store.tables import PINS
from windows import OPERATOR, check_invariants


def give(detector, assignment, action, lasts=None):
    stream = detector.stream("default")
    verdict = verdicts.new_verdict(action, OPERATOR, lasts, stream.now)
    verdicts.give(stream, stored_id(assignment.batch_id), verdict, OPERATOR)


def listed(detector, assignment, server=None, **options):
    where = detector.stream("default"), stored_id(assignment.batch_id), server
    return queue_ids(*where, detector.model, detector.settings.margin, **options)


def outcome(assignment):
    return assignment.action, assignment.reason


def push_out(detector, count=6):
    for number in range(count):
        detector.submit(note(number))


def test_a_verdict_applies_to_the_next_member_on_another_worker_and_to_nothing_else(open_detector):
    one, other = open_detector(), open_detector()
    first = one.submit(copy(1, 0))
    for number, action in enumerate(("allow", "tag", "hold", "defer", "reject"), 1):
        give(one, first, action)
        assert outcome(other.submit(copy(1, number))) == (action, "verdict")
    assert outcome(other.submit(copy(2, 1))) == outcome(other.submit(note(1))) == ("tag", "default")


def test_a_batch_with_a_verdict_is_known_after_the_window_has_moved_on(open_detector):
    detector = open_detector(window_size=4)
    first, *_ = [detector.submit(copy(1, number)) for number in range(3)]
    give(detector, first, "reject")
    push_out(detector)
    stream = detector.stream("default")
    assert batch_named(stream, stored_id(first.batch_id)).batch.in_window == 0
    late = detector.submit(copy(1, 9))
    assert (late.batch_id, late.batch_size, late.action) == (first.batch_id, 4, "reject")
    check_invariants(stream, fingerprint(copy(1, 0)).keys)


def test_traffic_under_the_same_keys_does_not_displace_a_verdict(open_detector):
    detector = open_detector(window_size=8)
    give(detector, detector.submit(copy(1, 0)), "hold")
    never_joining = open_detector(window_size=8, strictness=100)
    for number in range(1, 30):
        never_joining.submit(copy(1, number))
    assert detector.submit(copy(1, 99)).action == "hold"


def test_an_exact_copy_of_a_held_mail_is_held_when_no_exemplar_is_like_it_any_more(open_detector):
    detector, eager = open_detector(window_size=100), open_detector(window_size=100, strictness=-100)

    def worded(number):
        text = f"{words(f'wording {number}', 80)}\n\nCall +1 808 555 0142."
        return mail(text, From=f"a@{words(number, 1)}.example", Subject=words(f"subject {number}", 5))

    (batch_id,) = {(last := eager.submit(worded(number))).batch_id for number in range(60)}
    unheld = detector.submit(worded(5))
    assert unheld.new_batch
    give(detector, last, "reject")
    again = detector.submit(worded(6))
    assert (again.batch_id, *outcome(again)) == (batch_id, "reject", "verdict")
    assert detector.submit(worded(60)).new_batch


def test_a_weak_match_is_only_tagged(open_detector):
    detector = open_detector(margin=100)
    first = detector.submit(copy(1, 0))
    give(detector, first, "reject")
    weak = detector.submit(copy(1, 1))
    assert (weak.batch_id, *outcome(weak)) == (first.batch_id, "tag", "weak:verdict")


@pytest.mark.parametrize("action", ["reject", "allow"])
def test_a_verdict_follows_a_batch_that_drifts_only_if_given_again_and_not_undone(open_detector, action):
    detector = open_detector()
    first = detector.submit(copy(1, 0))
    give(detector, first, action)
    assert open_detector(strictness=-100).submit(copy(2, 0)).batch_id == first.batch_id
    drifted = detector.submit(copy(2, 1))
    assert (drifted.batch_id, *outcome(drifted)) == (first.batch_id, "tag", "weak:verdict")
    give(detector, first, action)
    assert detector.submit(copy(2, 2)).action == action
    verdicts.undo(detector.stream("default"), stored_id(first.batch_id), OPERATOR)
    assert [detector.submit(copy(template, 3)).action for template in (1, 2)] == [action, "tag"]


def test_lifting_the_verdict_of_a_batch_that_has_left_can_be_undone_for_a_while(open_detector, monkeypatch):
    detector = open_detector(window_size=2)
    first, stream = detector.submit(copy(1, 0)), detector.stream("default")
    give(detector, first, "hold")
    push_out(detector)
    verdicts.lift(stream, stored_id(first.batch_id), OPERATOR)
    detector.sweep()
    verdicts.undo(stream, stored_id(first.batch_id), OPERATOR)
    assert batch_named(stream, stored_id(first.batch_id)).verdict.action == "hold"
    monkeypatch.setattr(verdicts, "_LINGERING_SECONDS", -1)
    verdicts.lift(stream, stored_id(first.batch_id), OPERATOR)
    detector.sweep()
    check_invariants(stream, fingerprint(copy(1, 0)).keys)
    assert detector.submit(copy(1, 1)).new_batch


def test_queue_ids_have_each_accepted_try_and_leave_out_exempt_mail(open_detector):
    detector = open_detector(exempt_users=["bank"])
    for queue_id in "AB":
        first = detector.submit(copy(1, 0), Envelope(queue_id=queue_id), idempotency_key="k")
    detector.submit(copy(1, 1), Envelope(queue_id="REAL", user="bank"))
    assert listed(detector, first) == ["A", "B"]
    assert listed(detector, first, with_spared=True) == ["A", "B", "REAL"]


def test_undo_puts_back_what_stood_before_and_all_is_in_the_audit_trail(open_detector):
    detector = open_detector()
    first, stream = detector.submit(copy(1, 0)), detector.stream("default")
    batch_id = stored_id(first.batch_id)
    with pytest.raises(InputError, match="nothing to undo"):
        verdicts.undo(stream, batch_id, OPERATOR)
    with pytest.raises(NotFoundError, match="no verdict"):
        verdicts.lift(stream, batch_id, OPERATOR)
    give(detector, first, "hold")
    give(detector, first, "reject")
    verdicts.undo(stream, batch_id, OPERATOR)
    assert batch_named(stream, batch_id).verdict.action == "hold"
    verdicts.lift(stream, batch_id, OPERATOR)
    assert detector.submit(copy(1, 1)).action == "tag"
    verdicts.undo(stream, batch_id, OPERATOR)
    assert detector.submit(copy(1, 2)).action == "hold"
    trail = audit.trail(stream, [batch_id], 10, None).items
    assert [(each.event, each.after and each.after.action) for each in trail] == [
        ("undone", "hold"),
        ("lifted", None),
        ("undone", "hold"),
        ("set", "reject"),
        ("set", "hold"),
    ]


def test_a_verdict_ends_at_its_expiry_and_is_then_swept(open_detector, pass_time):
    detector = open_detector()
    first, stream = detector.submit(copy(1, 0)), detector.stream("default")
    give(detector, first, "reject", lasts=60)
    pass_time(stream, 61)
    assert verdicts.with_verdicts(stream, 10, None).items == []
    assert outcome(detector.submit(copy(1, 1))) == ("tag", "default")
    detector.sweep()
    assert list(PINS.scan(stream)) == []
    assert audit.trail(stream, None, 1, None).items[0].event == "expired"


def test_a_retry_gets_todays_action_and_its_new_queue_id_and_counts_once(open_detector):
    detector = open_detector()
    first = detector.submit(copy(1, 0), Envelope(queue_id="A"))
    give(detector, first, "defer")
    assert detector.submit(copy(1, 1), Envelope(queue_id="B"), idempotency_key="k").action == "defer"
    assert listed(detector, first) == ["A"]
    give(detector, first, "allow")
    again = detector.submit(copy(1, 1), Envelope(queue_id="C"), idempotency_key="k")
    assert (again.action, again.batch_size) == ("allow", 2)
    assert listed(detector, first) == ["A", "C"]


def test_the_queue_ids_of_held_mail_outlast_the_window_and_the_verdict(open_detector):
    detector = open_detector(window_size=3)
    first, stream = detector.submit(copy(1, 0), Envelope(queue_id="BEFORE")), detector.stream("default")
    batch_id = stored_id(first.batch_id)
    give(detector, first, "hold")
    for number, (queue_id, server) in enumerate(
        [("A1", "mx1"), ("B2", "mx2"), ("ALL", "mx1"), ("x\nALL", "mx1")], 1
    ):
        detector.submit(copy(1, number), Envelope(queue_id=queue_id, server=server))
    verdicts.lift(stream, batch_id, OPERATOR)
    push_out(detector)
    assert listed(detector, first) == ["A1", "B2"]
    assert listed(detector, first, "MX2") == ["B2"]
    assert {key[: len(batch_id)] for key, _ in still_held(stream, None, 10, None).items} == {batch_id}


def test_a_preview_counts_what_a_verdict_would_reach_and_changes_nothing(open_detector):
    detector = open_detector(exempt_users=["ceo"])
    first, *_ = [detector.submit(copy(1, n), Envelope(user="ceo" if n == 3 else None)) for n in range(5)]
    stream = detector.stream("default")
    verdict = verdicts.new_verdict("reject", OPERATOR, None, stream.now)
    loaded = batch_named(stream, stored_id(first.batch_id))
    reach = reach_of(verdict, loaded, stream, detector.model, margin=0.25)
    assert (reach.checked, reach.reached, reach.weak, reach.exempt, reach.recipients) == (5, 4, 0, 1, 4)
    assert reach_of(verdict, loaded, stream, detector.model, margin=100).weak == 4
    assert detector.submit(copy(1, 5)).action == "tag"


def test_erasure_reaches_frozen_exemplars(open_detector):
    detector = open_detector(window_size=3)
    found = [detector.submit(copy(1, n), Envelope(recipients=(f"{n}@example.net",))) for n in range(2)]
    stream = detector.stream("default")
    give(detector, found[0], "hold")
    push_out(detector)
    assert erase_address(stream, "0@example.net", OPERATOR) == 1
    assert [each.id for each in batch_named(stream, stored_id(found[0].batch_id)).pinned] == [
        stored_id(found[1].mail_id)
    ]
    assert erase_mail(stream, stored_id(found[1].mail_id), OPERATOR)
    assert not erase_mail(stream, stored_id(found[1].mail_id), OPERATOR)
    check_invariants(stream, fingerprint(copy(1, 0)).keys)
    assert detector.submit(copy(1, 2)).new_batch
    assert audit.trail(stream, None, 1, None).items[0].event == "erased"


def test_a_full_redis_still_takes_a_verdict(redis_server):
    with Detector(Settings(store=redis_server.url)) as detector:
        first = detector.submit(copy(1, 0))
        redis_server.client.config_set("maxmemory", 1)
        give(detector, first, "reject")
        redis_server.client.config_set("maxmemory", 0)
        assert detector.submit(copy(1, 1)).action == "reject"
