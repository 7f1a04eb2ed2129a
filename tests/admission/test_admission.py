"""One suite for every store."""

import random
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta

import pytest

from made_up import copy, fingerprint, note, partition, words
from mailflock.engine.ids import stored_id
from mailflock.errors import InputError
from mailflock.features.privacy.erasure import erase_address
from mailflock.reading.envelope import Envelope
from mailflock.store import index, queries
from mailflock.store.submission import Submission
from mailflock.store.sweeping import remove_mails
from servers import wait_for
from windows import OPERATOR, check_invariants

shared = pytest.mark.parametrize("store", ["sqlite", "redis"], indirect=True)


def batch_of(detector, assignment):
    return detector.stream("default").batches([stored_id(assignment.batch_id)])[0].batch


def test_copies_of_a_template_share_a_batch_and_notes_stay_alone(open_detector):
    detector = open_detector()
    found = [
        detector.submit(raw) for raw in (copy(1, 1), note(1), copy(2, 1), copy(1, 2), note(2), copy(2, 2))
    ]
    assert partition(each.batch_id for each in found) == [0, 1, 2, 0, 3, 2]
    assert [each.batch_size for each in found] == [1, 1, 1, 2, 1, 2]
    assert [each.new_batch for each in found] == [True, True, True, False, True, False]


@pytest.mark.parametrize("window_size", [7, 1000, 100_000])
def test_mails_that_enter_together_get_what_they_would_get_one_by_one(open_detector, window_size):
    chance = random.Random(window_size)
    banner = f"\n{words('banner', 40)}\n".encode()
    submissions = [
        Submission(
            copy(number % 3, number) if number % 2 else note(number) + banner,
            Envelope(user=f"u{number % 4}", queue_id=f"Q{at}"),
            idempotency_key=str(number),
        )
        for at, number in enumerate(chance.choices(range(90), k=120))
    ]
    detector = open_detector(streams=["alone", "together"], window_size=window_size, alert_recipients=3)
    alone = [next(detector.submit_all([each], "alone"))[1] for each in submissions]
    together = [outcome for _, outcome in detector.submit_all(submissions, "together")]

    def seen(answers):
        ids = [partition(getattr(each, name) for each in answers) for name in ("mail_id", "batch_id")]
        return ids, [(each.batch_size, each.score, bool(each.alert_id)) for each in answers]

    assert seen(together) == seen(alone)
    check_invariants(detector.stream("together"), fingerprint(copy(1, 1)).keys)


def test_a_batch_counts_recipients_senders_clients_and_times(open_detector):
    detector, start = open_detector(), datetime(2026, 3, 2, tzinfo=UTC)
    for n in range(6):
        envelope = Envelope(
            recipients=("a@example.net", f"{n}@example.net"), client_address=f"192.0.2.{n % 2}"
        )
        raw = copy(1, n, From=f"s{n % 3}@example.org")
        last = detector.submit(raw, envelope, received_at=start + timedelta(minutes=20 * n))
    batch = batch_of(detector, last)
    assert (batch.size, batch.recipients, batch.senders, batch.client_addresses) == (6, 12, 3, 2)
    assert (batch.first_time, batch.last_time) == (start.timestamp(), start.timestamp() + 6000)
    assert batch.last_hour(batch.last_time) == 3


def test_the_window_keeps_the_last_mails_and_a_batch_outlives_its_first_ones(open_detector):
    detector = open_detector(window_size=3)
    found = [detector.submit(copy(1, number)) for number in range(12)]
    batch = batch_of(detector, found[0])
    assert (batch.size, batch.in_window) == (12, 3)
    kept = detector.stream("default").window.mails([stored_id(each.mail_id) for each in found])
    assert [member.id for member in kept] == [stored_id(each.mail_id) for each in found[-3:]]


def test_a_batch_goes_with_its_last_mail(open_detector):
    detector = open_detector(window_size=2)
    for raw in (copy(1, 1), copy(1, 2), note(1), note(2)):
        detector.submit(raw)
    assert detector.submit(copy(1, 3)).new_batch


@shared
def test_a_sweep_drops_mail_that_is_too_old(open_detector):
    patient = open_detector()
    for number in range(60):
        patient.submit(note(number))
    patient.sweep()
    assert patient.stream("default").window.counts() == (60, 60)
    hasty = open_detector(window_age="1s")
    wait_for(lambda: hasty.sweep() or hasty.stream("default").window.counts() == (0, 0))


@pytest.mark.parametrize("seed", range(3))
def test_invariants_hold_through_arrivals_evictions_and_erasures(open_detector, seed):
    detector, chance = open_detector(window_size=25), random.Random(seed)
    stream, keys, ids = detector.stream("default"), set(), []
    for number in range(120):
        raw = (
            note(number)
            if chance.random() < 0.3
            else copy(chance.randrange(4), number, Subject=chance.choice("abc") * 9)
        )
        keys.update(fingerprint(raw).keys, [index.copy_key(fingerprint(raw))])
        ids.append(stored_id(detector.submit(raw).mail_id))
        if chance.random() < 0.2:
            remove_mails(stream, list({*chance.choices(ids[-25:], k=3)}))
        check_invariants(stream, list(keys))
    remove_mails(stream, ids)
    check_invariants(stream, list(keys))
    assert stream.window.counts() == (0, 0)


def test_a_retry_counts_once(open_detector):
    detector = open_detector()
    first = detector.submit(copy(1, 1), idempotency_key="k")
    again = detector.submit(copy(1, 1), idempotency_key="k")
    assert (again.mail_id, again.batch_id, again.batch_size) == (first.mail_id, first.batch_id, 1)
    assert detector.submit(copy(1, 1), idempotency_key="other").batch_size == 2
    with pytest.raises(InputError, match="already used for a different mail"):
        detector.submit(copy(1, 1).replace(b"Order 1", b"Order 2"), idempotency_key="k")


@shared
def test_retries_that_race_count_once(open_detector):
    with ThreadPoolExecutor(4) as pool:
        detectors = [open_detector() for _ in range(4)]
        found = list(pool.map(lambda each: each.submit(copy(1, 1), idempotency_key="k"), detectors))
    assert {(each.mail_id, each.batch_size) for each in found} == {(found[0].mail_id, 1)}


@shared
def test_a_burst_at_several_workers_makes_one_batch_with_an_exact_count(open_detector):
    def post_all(detector):
        return [detector.submit(copy(template, 1)) for template in range(15)]

    with ThreadPoolExecutor(4) as pool:
        found = list(pool.map(post_all, [open_detector(store_timeout=30) for _ in range(4)]))
    for twins in zip(*found, strict=True):
        assert len({each.batch_id for each in twins}) == 1
        assert sorted(each.batch_size for each in twins) == [1, 2, 3, 4]


def test_streams_do_not_see_one_another(open_detector):
    detector = open_detector(streams=("in", "out"))
    assert detector.submit(copy(1, 1), stream="in").batch_id.startswith("in-")
    assert detector.submit(copy(1, 2), stream="out").new_batch
    with pytest.raises(InputError, match="no stream 'default'"):
        detector.submit(copy(1, 3))


@shared
def test_a_window_can_be_opened_again_with_another_size(open_detector):
    first = open_detector(window_size=1_000_000).submit(copy(1, 1))
    assert open_detector(window_size=10).submit(copy(1, 2)).batch_id == first.batch_id


def test_without_text_nothing_readable_is_kept_and_all_still_works(open_detector):
    detector = open_detector(keep_text=False)
    envelope = Envelope(mail_from="bounce@example.org", client_address="192.0.2.1")
    found = [detector.submit(copy(1, number, Subject="Secret"), envelope) for number in range(2)]
    stream = detector.stream("default")
    assert found[1].batch_size == 2
    members = stream.window.mails([stored_id(each.mail_id) for each in found])
    assert not [word for word in ("Secret", "example", "192.0") if word in repr(members)]
    message_id = copy(1, 0).partition(b"Message-ID: <")[2].partition(b">")[0].decode()
    assert queries.find_mails(stream, message_id, "") == members[:1]
    assert erase_address(stream, "bounce@example.org", OPERATOR) == 2
