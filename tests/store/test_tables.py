"""Tables of records, and the transaction that writes them."""

import pytest

from mailflock import Settings
from mailflock.errors import StoreError
from mailflock.store.sweeping import drop_old_records
from mailflock.store.tables import Table

NOTES = Table("note", str)
TIMES = Table("time", float, dated=float, kept=lambda _: 100, most=lambda _: 200)


@pytest.fixture
def stream(open_detector):
    return open_detector(store_timeout=0.1).stream("default")


def put(stream, table, records):
    stream.transact(lambda tx: [table.put(tx, *each) for each in records.items()])


def test_records_are_paged_in_both_directions_and_kinds_stay_apart(stream):
    put(stream, NOTES, {b"a%d" % n: str(n) for n in range(5)} | {b"b": "other"})
    put(stream, NOTES, {b"a2": "again"})
    first = NOTES.page(stream, b"a", 3, None, descending=True)
    second = NOTES.page(stream, b"a", 3, first.cursor, descending=True)
    assert [text for _, text in first.items + second.items] == ["4", "3", "again", "1", "0"]
    assert second.cursor is None
    assert len(list(NOTES.scan(stream))) == 6
    assert list(Table("not", str).scan(stream)) == []


def test_a_plan_runs_again_if_a_record_that_it_read_has_changed(stream):
    def plan(tx):
        seen = NOTES.get(tx, b"a")
        NOTES.put(tx, b"try %d" % tx.attempt, f"saw {seen}")
        if not tx.attempt:
            put(stream, NOTES, {b"a": "first"})

    stream.transact(plan)
    assert dict(NOTES.scan(stream)) == {b"a": "first", b"try 1": "saw first"}


def test_a_plan_that_always_loses_ends_with_an_error_and_writes_nothing(stream):
    def plan(tx):
        NOTES.put(tx, b"b", str(NOTES.get(tx, b"a")))
        put(stream, NOTES, {b"a": str(tx.attempt)})

    with pytest.raises(StoreError, match="busy"):
        stream.transact(plan)
    assert NOTES.get(stream, b"b") is None


def test_old_records_go_without_a_trace(stream):
    put(stream, TIMES, {b"%d" % n: 800.0 for n in range(150)})
    put(stream, TIMES, {b"0": 950.0})
    assert [drop_old_records(stream, TIMES, Settings(), 1000) for _ in range(2)] == [True, False]
    assert dict(TIMES.scan(stream)) == {b"0": 950}
    assert stream.window.count_between([b"", b"r", b"s", b"z"]) == [0, 1, 1]


def test_records_that_are_listed_by_age_alone_are_found_once_by_their_keys(stream):
    table = Table("aged", float, dated=float, is_by_age=True)
    put(stream, table, {b"%03d" % n: 1000.0 - n for n in range(250)})
    stream.transact(lambda tx: table.add(tx, b"100", 5.0))  # As a writer does that has not seen the other.
    assert list(table.scan(stream, b"10")) == [
        (b"100", 5),
        *((b"%d" % n, 1000 - n) for n in range(109, 100, -1)),
    ]
    assert stream.window.count_between([b"", b"y"]) == [0]


def test_the_oldest_records_go_from_a_full_table(stream):
    put(stream, TIMES, {b"%d" % n: 1000.0 + n for n in range(230)})
    drop_old_records(stream, TIMES, Settings(), 1000)
    assert sorted(time for _, time in TIMES.scan(stream)) == list(range(1030, 1230))
