import time

import pytest
from mailflock.window.records.records import Records, drop_expired

from mailflock.store.change import Change

NOTES = Records("note", str)


@pytest.fixture
def window(open_detector):
    return open_detector().stream("default").window


def put(window, notes, expires=None):
    change = Change()
    for key, text in notes.items():
        NOTES.put(change, key, text, expires)
    assert window.commit(change)


def test_records_are_paged_in_both_directions_and_kinds_stay_apart(window):
    put(window, {b"a%d" % n: str(n) for n in range(5)} | {b"b": "other"})
    put(window, {b"a2": "again"})
    first = NOTES.page(window, b"a", 3, None, descending=True)
    second = NOTES.page(window, b"a", 3, first.cursor, descending=True)
    assert [text for _, text in first.items + second.items] == ["4", "3", "again", "1", "0"]
    assert second.cursor is None
    assert len(list(NOTES.scan(window))) == 6
    assert list(Records("not", str).scan(window)) == []


def test_a_change_fails_whole_if_a_watched_record_has_changed(window):
    change = Change()
    assert NOTES.watch(window, b"a", change) is None
    NOTES.put(change, b"b", "late")
    put(window, {b"a": "first"})
    assert window.commit(change) is None
    assert dict(NOTES.scan(window)) == {b"a": "first"}


def test_expired_records_go_without_a_trace(window):
    put(window, {b"%d" % n: "old" for n in range(150)}, expires=time.time() - 1)
    put(window, {b"new": "new"}, expires=time.time() + 3600)
    assert [drop_expired(window), drop_expired(window)] == [True, False]
    assert dict(NOTES.scan(window)) == {b"new": "new"}
    assert window.count_between([b"", b"r", b"s", b"z"]) == [0, 1, 1]
