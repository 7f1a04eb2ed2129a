"""Converting a store: its backup, its progress, being killed, and when it is done unasked."""

import multiprocessing
import os
import re
import signal
import sqlite3
import stat
import subprocess
import threading
from contextlib import closing, contextmanager
from pathlib import Path

import pytest
import redis

from compatibility import sample
from compatibility.examples import ROOT
from compatibility.kept import FIRST, SECOND, contents, facts
from mailflock.cli.backup import upgrade
from mailflock.detector import Detector
from mailflock.store.clock import Clock
from mailflock.store.redis.store import RedisStore
from mailflock.store.redis.window import RedisWindow
from mailflock.store.sqlite.store import SqliteStore
from mailflock.store.sqlite.window import SqliteWindow
from servers import run

STREAMS = ",".join(sample.STREAMS)
each_release = pytest.mark.parametrize("folder", [FIRST, SECOND], ids=lambda each: each.name)


@pytest.fixture
def _stopped_clock(monkeypatch):
    """An upgrade dates some of what it writes, and two results are to be compared byte for byte."""
    monkeypatch.setattr(Clock, "now", lambda _: 2e9)


def backup_of(url):
    file = url.removeprefix("sqlite:///") if url.startswith("sqlite") else "mailflock-redis"
    return Path(f"{file}.format-1").absolute()


def restore(url):
    """Runs the commands that the docs give for going back."""
    page, backup = (ROOT / "docs/upgrading.md").read_text(), backup_of(url)
    if url.startswith("sqlite"):
        script = re.search(r"^ *rm -f mailflock.db-wal.*?(?=```)", page, re.DOTALL | re.MULTILINE)[0]
        script = script.replace("mailflock.db", "sqlite.db")
    else:
        script = re.search(r"^ *redis-cli --scan.*?(?=```)", page, re.DOTALL | re.MULTILINE)[0]
        script = script.replace("redis-cli", f"redis-cli -u {url}")
    subprocess.run(["bash", "-e", "-c", script], cwd=backup.parent, check=True, capture_output=True)


def upgrade_until_the_first_write(url):
    def and_die(write):
        def killing(*arguments):
            write(*arguments)
            os.kill(os.getpid(), signal.SIGKILL)

        return killing

    for window in (SqliteWindow, RedisWindow):
        window.commit, window.mark_format = and_die(window.commit), and_die(window.mark_format)
    for store in () if backup_of(url).exists() else (SqliteStore, RedisStore):
        store.back_up = and_die(store.back_up)
    upgrade(force=True, store=url)


@contextmanager
def in_use(url):
    """Does what a running service of either release does: it keeps the file open, and polls for models."""
    if url.startswith("sqlite"):
        with closing(sqlite3.connect(url.removeprefix("sqlite:///"))) as db:
            db.execute("SELECT * FROM streams").fetchall()
            yield
        return
    has_stopped = threading.Event()

    def poll():
        with redis.Redis.from_url(url) as client:
            while not has_stopped.wait(0.2):
                client.hget("mailflock:{_models}:records", "catalogue:.")

    (thread := threading.Thread(target=poll)).start()
    try:
        yield
    finally:
        has_stopped.set()
        thread.join()


def marks(url):
    found = contents(url)
    if url.startswith("sqlite"):
        return {found["version"]}
    return {int(fields[b"format"]) for key, fields in found.items() if key.endswith(b":stream")}


@each_release
@pytest.mark.usefixtures("_stopped_clock")
def test_an_upgrade_that_is_killed_after_every_write_has_the_same_result(copy_of, folder, store_kind):
    upgrade(force=True, store=(whole := copy_of(folder, store_kind)))
    backup_of(whole).unlink()
    url, endings = copy_of(folder, store_kind), []
    while 0 not in endings and len(endings) < 500:
        process = multiprocessing.get_context("fork").Process(
            target=upgrade_until_the_first_write, args=[url]
        )
        process.start()
        process.join()
        endings.append(process.exitcode)
    assert len(endings) > 50
    assert endings == [-signal.SIGKILL] * (len(endings) - 1) + [0]
    assert contents(url) == contents(whole)

    restore(url)
    assert min(marks(url)) == 1
    upgrade(force=True, store=url)
    assert contents(url) == contents(whole)


@each_release
def test_the_backup_is_private_and_restores_the_store_as_it_was(copy_of, folder, store_kind):
    before = contents(url := copy_of(folder, store_kind))
    upgrade(force=True, store=url)
    with Detector(sample.settings_for(url).model_copy(update={"streams": ("default", "new")})) as detector:
        for stream in detector.streams:
            detector.submit((SECOND / "next/note.eml").read_bytes(), stream=stream)
    assert stat.S_IMODE(backup_of(url).stat().st_mode) == 0o600
    restore(url)
    assert contents(url) == before


def test_the_command_shows_its_progress_and_a_second_run_changes_nothing(copy_of, store_kind):
    first = run("upgrade", "--store", url := copy_of(SECOND, store_kind))
    assert first.returncode == 0
    assert str(backup_of(url)) in first.stderr.splitlines()[0]
    shares = list(map(int, re.findall(r"Converted (\d+)% of the stream default", first.stderr)))
    assert len(shares) > 3
    assert shares == sorted(set(shares))
    assert "Converted the stream outbound to format 2.\nThe store is converted.\n" in first.stderr

    before, backup = contents(url), backup_of(url).read_bytes()
    assert run("upgrade", "--store", url).stderr == "The store needs no conversion.\n"
    assert (contents(url), backup_of(url).read_bytes()) == (before, backup)


def test_a_store_is_converted_without_a_backup_where_none_can_be_written(copy_of, store_kind, capsys):
    backup_of(url := copy_of(FIRST, store_kind)).mkdir()
    upgrade(force=True, store=url)
    assert re.match(r"The store is converted without a backup, .*Is a directory", capsys.readouterr().err)
    assert min(marks(url)) > 1


def test_the_service_converts_a_store_that_nothing_else_uses(copy_of, store_kind, serve):
    url, then = copy_of(SECOND, store_kind), facts(SECOND, store_kind)
    service = serve("--store", url, streams=STREAMS)
    answer = service.submit((SECOND / "next/held.eml").read_bytes())
    assert (answer["batch_id"], answer["action"]) == (then["batches"]["held"], "hold")
    assert str(backup_of(url)) in service.log
    assert "Converted the stream default" in service.log


def test_a_store_that_is_in_use_is_left_alone_unless_the_upgrade_is_forced(copy_of, store_kind):
    before = contents(url := copy_of(SECOND, store_kind))
    with in_use(url):
        refused = run("serve", "--port", 0, "--store", url, streams=STREAMS)
        assert refused.returncode != 0
        assert re.search("stop the old service on every host.*mailflock upgrade --force", refused.stderr)
        assert not backup_of(url).exists()
        assert contents(url) == before
        upgrade(force=True, store=url)
    assert min(marks(url)) > 1


def test_the_redis_user_of_the_docs_is_told_to_force_the_upgrade_and_gets_a_backup(copy_of):
    before = contents(url := copy_of(SECOND, "redis"))
    rules = re.search(r"^user (mailflock on .*)", (ROOT / "docs/redis.md").read_text(), re.MULTILINE)[1]
    with redis.Redis.from_url(url) as client:
        client.execute_command("ACL", "SETUSER", *rules.split())
    limited = url.replace("//", "//mailflock:PASSWORD@")
    assert "mailflock upgrade --force" in run("upgrade", "--store", limited).stderr
    upgrade(force=True, store=limited)
    assert marks(url) == {3}
    restore(url)
    assert contents(url) == before


def test_new_and_converted_stores_have_a_mark_that_no_release_of_format_1_reads(
    upgraded, store_of_kind, store_kind
):
    """Both read only 1 in SQLite. In Redis, the second also reads 2."""
    with Detector(sample.settings_for(store := store_of_kind(store_kind))) as detector:
        sample.fill(detector)
    for url in (store, upgraded(FIRST, store_kind), upgraded(SECOND, store_kind)):
        assert marks(url) == {2 if store_kind == "sqlite" else 3}
