"""A mail's cost must not creep back. These are counts and not times, so they are the same on any machine.

If a change is worth its calls, raise the count here and say why in the commit. If it saves some, lower it.
"""

import pytest

from benchmarks.calls import counted_posts, counted_scan
from made_up import copy, note
from mailflock.engine.ids import stored_id
from mailflock.features.verdicts import verdicts
from mailflock.learning.synthetic.traffic import traffic
from mailflock.reading.envelope import Envelope
from windows import OPERATOR

# A mail's calls of mailflock's functions, and their calls outward, with Python 3.11. Later ones make fewer.
COUNTS = {"scan": (172, 518), "sqlite": (216, 699), "redis": (202, 636)}
ALLOWED_RISE = 1.1


@pytest.fixture(scope="module")
def mails():
    # What a helper process opens would depend on what other tests have left in the caches.
    return [raw for raw, _ in traffic(250, seed=0) if b"filename" not in raw]


def check(path, calls, outward):
    found = round(calls), round(outward)
    assert all(now < ALLOWED_RISE * then for now, then in zip(found, COUNTS[path], strict=True)), found


def test_a_scan_makes_no_more_calls_than_it_did(mails, tmp_path):
    paths = [tmp_path / f"{number}.eml" for number in range(len(mails))]
    for path, raw in zip(paths, mails, strict=True):
        path.write_bytes(raw)
    tally = [counted_scan(list(map(str, paths))) for _ in ("to fill the caches", "to count")][-1]
    check("scan", tally.calls / len(mails), tally.outward / len(mails))


@pytest.mark.parametrize("kind", ["sqlite", "redis"], ids=["a file", "a server"])
def test_a_post_makes_no_more_calls_than_it_did(mails, store_of_kind, kind):
    counted_posts(mails, "memory")  # This fills the caches.
    posts = counted_posts(mails, store_of_kind(kind))
    check(
        kind, sum(each.calls for each in posts) / len(mails), sum(each.outward for each in posts) / len(mails)
    )


@pytest.mark.parametrize("store", ["redis"], indirect=True)
@pytest.mark.parametrize(
    ("client", "user"), [("203.0.113.7", None), ("127.0.0.1", None), ("203.0.113.7", "kim")]
)
def test_a_mail_takes_two_trips_to_redis(open_detector, monkeypatch, client, user):
    detector, trips = open_detector(), []
    envelope = Envelope(
        mail_from="a@example.org", recipients=("b@example.net",), client_address=client, user=user
    )
    held = [detector.submit(copy(1, number), envelope) for number in range(3)][-1]
    stream = detector.stream("default")
    verdicts.give(
        stream, stored_id(held.batch_id), verdicts.new_verdict("hold", OPERATOR, None, stream.now), OPERATOR
    )
    real = detector.store._client.execute_command
    monkeypatch.setattr(
        detector.store._client,
        "execute_command",
        lambda *words, **how: trips.append(words[0]) or real(*words, **how),
    )
    mails = [note(1), copy(2, 1), copy(2, 2), copy(1, 4)]
    answers = [detector.submit(raw, envelope, idempotency_key=str(at)) for at, raw in enumerate(mails)]
    assert [(each.batch_size, each.action) for each in answers] == [
        (1, "tag"),
        (1, "tag"),
        (2, "tag"),
        (4, "hold"),
    ]
    assert trips == ["EVALSHA"] * 2 * len(mails)
