"""What can go wrong with each kind of store."""

import sqlite3
import stat
from contextlib import closing

import pytest

from made_up import copy, note
from mailflock.detector import Detector
from mailflock.errors import InputError, StoreError
from mailflock.features.privacy.erasure import erase_address
from mailflock.settings.loading import Settings
from servers import free_port
from windows import OPERATOR


def detector_on(store, **settings):
    return Detector(Settings(store=store, **settings))


@pytest.mark.parametrize(
    "url", ["mysql://user:secret@host/db", "sqlite:///", "window.db", "redis://h:secret"]
)
def test_a_bad_url_is_refused(url):
    with pytest.raises(InputError, match="store"):
        detector_on(url)


def test_an_unreachable_redis_is_named_without_its_password():
    port = free_port()
    with pytest.raises(StoreError, match=f"Redis at 127.0.0.1:{port}") as raised:
        detector_on(f"redis://:secret@127.0.0.1:{port}")
    assert "secret" not in str(raised.value)


def test_a_redis_that_evicts_at_random_is_refused(redis_server):
    redis_server.client.config_set("maxmemory-policy", "allkeys-lru")
    with pytest.raises(InputError, match="allkeys-lru"):
        detector_on(redis_server.url)


def test_redis_data_of_a_later_format_is_refused(redis_server):
    detector_on(redis_server.url).close()
    redis_server.client.hset("mailflock:{default}:stream", "format", 100)  # Its mark is one higher.
    with pytest.raises(InputError, match="format version 99"):
        detector_on(redis_server.url)


def test_work_goes_on_after_redis_is_emptied(redis_server):
    with detector_on(redis_server.url) as detector:
        detector.submit(copy(1, 1))
        redis_server.client.flushall()
        redis_server.client.script_flush()
        assert [detector.submit(copy(1, number)).batch_size for number in (2, 3)] == [1, 2]


def test_a_full_redis_refuses_mail_whole_and_can_still_be_emptied(redis_server):
    with detector_on(redis_server.url) as detector:
        detector.submit(copy(1, 1, To="someone@example.net"))
        redis_server.client.config_set("maxmemory", 1)
        with pytest.raises(StoreError, match="maxmemory"):
            detector.submit(copy(1, 2))
        assert erase_address(detector.stream("default"), "someone@example.net", OPERATOR) == 1
        assert detector.stream("default").window.counts() == (0, 0)


def test_the_sqlite_file_is_private(tmp_path):
    with detector_on(f"sqlite:///{tmp_path}/w.db") as detector:
        detector.submit(note(1))
        assert {stat.S_IMODE(file.stat().st_mode) for file in tmp_path.iterdir()} == {0o600}


@pytest.mark.parametrize(
    ("statement", "cause"),
    [("PRAGMA user_version = 99", "format version 99"), ("PRAGMA application_id = 1", "another program")],
)
def test_a_foreign_sqlite_file_is_refused_and_left_alone(tmp_path, statement, cause):
    path = tmp_path / "w.db"
    detector_on(f"sqlite:///{path}").close()
    with closing(sqlite3.connect(path)) as db:
        db.execute(statement)
    before = path.read_bytes()
    with pytest.raises(InputError, match=cause):
        detector_on(f"sqlite:///{path}")
    assert path.read_bytes() == before


@pytest.mark.parametrize(("name", "cause"), [("no/folder.db", "No such file"), ("text", "not a database")])
def test_a_path_that_is_no_database_is_named(tmp_path, name, cause):
    (tmp_path / "text").write_text("Shopping list\n" * 20)
    with pytest.raises(StoreError, match=f"{name}: .*{cause}"):
        detector_on(f"sqlite:///{tmp_path}/{name}")


def test_a_locked_sqlite_file_gives_an_error_and_then_works_again(tmp_path):
    with detector_on(f"sqlite:///{tmp_path}/w.db", store_timeout=0.05) as detector:
        with closing(sqlite3.connect(tmp_path / "w.db")) as other:
            other.execute("BEGIN IMMEDIATE")
            with pytest.raises(StoreError, match="locked"):
                detector.submit(copy(1, 1))
        assert detector.submit(copy(1, 1)).batch_size == 1


@pytest.mark.parametrize("size", [200, 1_000_000])
def test_a_new_window_size_resizes_the_index_while_mail_goes_on(redis_server, size):
    def layout():
        return redis_server.client.hget("mailflock:{default}:stream", "buckets")

    with detector_on(redis_server.url, window_size=20_000) as detector:
        batches, before = [detector.submit(copy(each, 0)).batch_id for each in range(30)], layout()
    with detector_on(redis_server.url, window_size=size) as detector:
        steps = 0
        while detector.stream("default").window.resize():
            steps += 1
            assert detector.submit(copy(steps % 30, steps)).batch_id == batches[steps % 30]
        assert [detector.submit(copy(each, -1)).batch_id for each in range(30)] == batches
    assert steps > 1
    assert (int(layout()) > int(before)) == (size > 20_000)
    assert redis_server.client.keys("mailflock:{default}:i:*") == []
