import contextlib
import random
from concurrent.futures import ThreadPoolExecutor

import pytest

from made_up import copy, fingerprint, note
from mailflock.engine.ids import stored_id
from mailflock.errors import InputError
from mailflock.features.corrections.corrections import CORRECTIONS, confirm
from mailflock.features.corrections.merging import merge
from mailflock.features.corrections.splitting import Wanted, split
from mailflock.features.incidents.held_mail import still_held
from mailflock.features.privacy.erasure import erase_mail
from mailflock.features.verdicts import verdicts
from mailflock.reading.envelope import Envelope
from mailflock.store.queries import batch_named
from windows import OPERATOR, check_invariants

KEYS = [key for template in range(4) for key in fingerprint(copy(template, 0)).keys]


def post(detector, template, count, start=0):
    mails = range(start, start + count)
    return [detector.submit(copy(template, n), Envelope(queue_id=f"Q{template}x{n}")) for n in mails]


def batch_id(found):
    return stored_id(found[0].batch_id)


def push_out(detector, count):
    for number in range(count):
        detector.submit(note(number))


def hold(stream, found):
    verdicts.give(stream, batch_id(found), verdicts.new_verdict("hold", OPERATOR, None, stream.now), OPERATOR)


def held_in(stream, batch):
    return sorted(each.queue_id for _, each in still_held(stream, batch, 100, None).items)


def test_a_merge_moves_the_members_keeps_the_old_id_and_sticks(open_detector):
    detector = open_detector(window_size=130)
    stream, small, large = detector.stream("default"), post(detector, 1, 3), post(detector, 2, 120)
    merge(stream, batch_id(large), batch_id(small), OPERATOR)
    merged = batch_named(stream, batch_id(large)).batch
    assert (merged.id, merged.size, merged.in_window, merged.recipients, merged.senders) == (
        batch_id(small),
        123,
        123,
        123,
        2,
    )
    check_invariants(stream, KEYS)
    push_out(detector, 130)
    assert {each.batch_id for each in post(detector, 1, 1, 500) + post(detector, 2, 1, 500)} == {
        small[0].batch_id
    }
    ((_, kept),) = CORRECTIONS.scan(stream)
    assert (kept.kind, kept.batch_id, kept.other_batch_id) == ("merge", batch_id(large), batch_id(small))
    assert kept.mails[0].fingerprint == fingerprint(copy(2, 0))


def test_a_verdict_and_held_mail_follow_a_merge(open_detector):
    detector = open_detector()
    stream, one, other = detector.stream("default"), post(detector, 1, 1), post(detector, 2, 2)
    hold(stream, one)
    post(detector, 1, 1, 1)
    merge(stream, batch_id(one), batch_id(other), OPERATOR)
    assert post(detector, 2, 1, 5)[0].action == "hold"
    assert held_in(stream, batch_id(one)) == ["Q1x1", "Q2x5"]
    assert [each.batch.id for each in verdicts.with_verdicts(stream, 10, None).items] == [batch_id(other)]


def test_held_mail_that_is_merged_and_then_split_out_is_listed_only_under_its_new_batch(open_detector):
    detector = open_detector()
    stream, one, other = detector.stream("default"), post(detector, 1, 1), post(detector, 2, 2)
    hold(stream, one)
    (held,) = post(detector, 1, 1, 1)
    merge(stream, batch_id(one), batch_id(other), OPERATOR)
    made = split(stream, Wanted(batch_id(other), [stored_id(held.mail_id)]), OPERATOR).other_batch_id
    assert [held_in(stream, each) for each in (batch_id(other), made)] == [[], ["Q1x1"]]


def test_a_split_sticks_against_a_large_batch_and_leaves_the_verdict_behind(open_detector):
    careless = open_detector(strictness=-100, window_size=50)
    stream, many, few = careless.stream("default"), post(careless, 1, 40), post(careless, 2, 2)
    assert batch_id(few) == batch_id(many)
    hold(stream, many)
    few += post(careless, 2, 1, 2)
    made = split(
        stream, Wanted(batch_id(many), [stored_id(each.mail_id) for each in few]), OPERATOR
    ).other_batch_id
    left, taken = (batch_named(stream, each).batch for each in (batch_id(many), made))
    assert (left.size, left.senders, left.recipients, taken.size, taken.senders) == (40, 1, 40, 3, 1)
    assert held_in(stream, made) == ["Q2x2"]
    assert held_in(stream, left.id) == []
    check_invariants(stream, KEYS)
    for start in (100, 200):
        (same,), (other,) = post(careless, 1, 1, start), post(careless, 2, 1, start)
        assert (stored_id(same.batch_id), same.action, stored_id(other.batch_id), other.action) == (
            left.id,
            "hold",
            made,
            "tag",
        )
        push_out(open_detector(window_size=50), 50)


@pytest.mark.parametrize(("count", "has_text"), [(3, True), (9, False)])
def test_after_a_split_each_side_has_only_its_own_link_domains(open_detector, count, has_text):
    detector = open_detector()
    stream, moved, stayed = detector.stream("default"), post(detector, 1, 3), post(detector, 2, count)

    def domains(batch):
        return batch_named(stream, batch).batch.link_domains

    of_moved, of_stayed = domains(batch_id(moved)), domains(batch_id(stayed))
    assert len({*of_moved, *of_stayed}) == 2
    merge(stream, batch_id(moved), batch_id(stayed), OPERATOR)
    made = split(
        stream, Wanted(batch_id(stayed), [stored_id(each.mail_id) for each in moved]), OPERATOR
    ).other_batch_id
    assert (domains(batch_id(stayed)), domains(made)) == (of_stayed, of_moved if has_text else ())
    post(detector, 1, 1, 50)
    assert domains(made) == of_moved


def test_a_wrong_split_is_refused_and_changes_nothing(open_detector):
    detector = open_detector()
    stream, one, other = detector.stream("default"), post(detector, 1, 2), post(detector, 2, 1)
    for mails, cause in ((one, "all the mails"), ([one[0], *other], other[0].mail_id)):
        with pytest.raises(InputError, match=cause):
            split(stream, Wanted(batch_id(one), [stored_id(each.mail_id) for each in mails]), OPERATOR)
    with pytest.raises(InputError, match="one mail"):
        confirm(stream, batch_id(other), OPERATOR)
    assert batch_named(stream, batch_id(one)).batch.size == 2
    assert list(CORRECTIONS.scan(stream)) == []


def test_a_confirmed_batch_outlasts_the_window_until_its_mails_are_erased(open_detector):
    detector = open_detector(window_size=3)
    stream, found = detector.stream("default"), post(detector, 1, 2)
    confirm(stream, batch_id(found), OPERATOR)
    push_out(detector, 3)
    assert post(detector, 1, 1, 9)[0].batch_id == found[0].batch_id
    erase_mail(stream, stored_id(found[0].mail_id), OPERATOR)
    assert [[each.id for each in kept.mails] for _, kept in CORRECTIONS.scan(stream)] == [
        [stored_id(found[1].mail_id)]
    ]
    erase_mail(stream, stored_id(found[1].mail_id), OPERATOR)
    assert list(CORRECTIONS.scan(stream)) == []


def act_at_random(detector, chance, steps):
    stream, found = detector.stream("default"), []
    for number in range(steps):
        found += post(detector, chance.randrange(4), 1, number)
        one, other = (stored_id(each.batch_id) for each in chance.choices(found[-30:], k=2))
        mail = stored_id(chance.choice(found[-10:]).mail_id)
        with contextlib.suppress(InputError):
            match chance.randrange(14):
                case 0:
                    merge(stream, one, other, OPERATOR)
                case 1 | 2:
                    for member in stream.mails([mail]):
                        split(stream, Wanted(member.batch_id, [mail]), OPERATOR)
                case 3:
                    confirm(stream, one, OPERATOR)
                case 4:
                    verdicts.give(
                        stream, one, verdicts.new_verdict("hold", OPERATOR, None, stream.now), OPERATOR
                    )
                case 5:
                    verdicts.lift(stream, one, OPERATOR)
                case 6:
                    erase_mail(stream, mail, OPERATOR)
        yield


@pytest.mark.parametrize("seed", range(2))
def test_invariants_hold_through_corrections_verdicts_and_erasures(open_detector, seed):
    detector = open_detector(window_size=15)
    for _ in act_at_random(detector, random.Random(seed), 100):
        check_invariants(detector.stream("default"), KEYS)


def test_invariants_hold_when_workers_do_all_that_at_once(open_detector):
    def work(seed):
        return list(act_at_random(open_detector(window_size=40, store_timeout=30), random.Random(seed), 60))

    with ThreadPoolExecutor(3) as pool:
        list(pool.map(work, range(3)))
    check_invariants(open_detector().stream("default"), KEYS)
