import pytest
from msgspec.structs import replace

from made_up import fingerprint, note
from mailflock.engine.batch import EARLY_EXEMPLARS, MAX_EXEMPLARS, empty_batch, join_of
from mailflock.engine.distinct import DISTINCT_SAMPLE
from mailflock.engine.member import Member
from mailflock.store import index

MEMBER = Member(b"", 0, 0.0, fingerprint(note(1)))


def grown(count, seconds_apart=1):
    loaded = empty_batch(0)
    for n in range(count):
        member = replace(MEMBER, id=b"%d" % n, time=n * seconds_apart, sender=f"{n}@example.org")
        loaded = loaded._replace(batch=loaded.batch.joined_by([join_of(member)]))
        loaded = loaded.with_exemplars([*loaded.exemplars, member])
    return loaded.batch


def test_exemplars_are_the_first_and_the_latest():
    numbers = [*range(EARLY_EXEMPLARS), *range(50 - MAX_EXEMPLARS + EARLY_EXEMPLARS, 50)]
    assert list(map(int, grown(50).exemplars)) == numbers


def test_distinct_counts_are_exact_at_first_and_close_later():
    assert grown(DISTINCT_SAMPLE - 1).senders == DISTINCT_SAMPLE - 1
    assert grown(5000).senders == pytest.approx(5000, rel=0.15)


def test_the_rate_settles_at_the_true_one_and_fades_afterwards():
    batch = grown(1200, seconds_apart=3)
    assert batch.rate(batch.last_time) == pytest.approx(20, rel=0.01)
    assert batch.rate(batch.last_time + 3600) < 0.1


def test_crowded_keys_do_not_outvote_a_selective_one():
    crowd = b"".join(b"crowd %2d" % n for n in range(index.BATCHES_PER_KEY))
    postings = dict(enumerate([*[crowd] * 16, b"the one another "]))
    assert index.elected(index.Ballot(list(postings), index.CANDIDATES), postings)[:2] == [
        b"the one ",
        b"another ",
    ]
