"""What is too much to read at once is sampled, or searched in steps."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from made_up import copy, words
from mailflock.console import sample
from mailflock.console.timeline import timeline_of
from mailflock.store import queries, sort_keys
from mailflock.store.stream import Stream


@given(st.lists(st.floats(1, 3e10), min_size=1, max_size=150))
def test_a_timeline_accounts_for_every_mail_in_few_bars(times):
    line = timeline_of([*times, 0])
    assert sum(line.counts) + line.left_out == len(times) + 1
    assert len(line.counts) <= 90
    assert max(line.counts) <= line.top
    assert len(line.ticks) <= 7


def test_one_forged_date_does_not_squeeze_the_rest_into_one_bar():
    line = timeline_of([1e9 + 60 * minute for minute in range(200)] + [2e9])
    assert (line.step, line.left_out) == (300, 1)


@pytest.fixture
def window(open_detector):
    detector = open_detector()
    for number in range(30):
        detector.submit(
            copy(number % 10, number, From=f"{'rare' if number % 3 == 0 else 'usual'}@example.org")
        )
    return detector.stream("default").window


def test_a_filter_in_steps_finds_each_batch_once(window, monkeypatch):
    monkeypatch.setattr(queries, "MAX_RECORDS_SEARCHED", 7)
    monkeypatch.setattr(queries, "_SEARCH_STEP", 3)
    stream, wanted = Stream("default", window, 1000), queries.BatchFilter(subject=words("subject 0", 4))
    pages = [queries.list_batches(stream, "size", wanted, 2, None)]
    while pages[-1].cursor:
        pages.append(queries.list_batches(stream, "size", wanted, 2, pages[-1].cursor))
    assert (len(pages) > 1, [each.batch.size for page in pages for each in page.items]) == (True, [3])


def test_a_sample_is_scaled_to_the_mails_that_it_stands_for(window, monkeypatch):
    monkeypatch.setattr(sample, "_MOST_READ", 15)
    found = sample.sample_under(window, sort_keys.ARRIVALS)
    assert (len(found.members), found.is_estimate, sum(found.timeline.counts)) == (15, True, 30)
    assert found.commonest("sender", 2) == [("usual@example.org", 20), ("rare@example.org", 10)]
