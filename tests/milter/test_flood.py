"""A verdict holds under a flood, and whatever becomes of the writes."""

import re
import select
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager

import psutil
import pytest

from attached import with_file
from benchmarks.distance import far_redis
from faults.clients import checked_window
from made_up import copy, mbox, note
from milter.mta import late_records
from servers import wait_for

MILTER = ("--milter", "127.0.0.1:0")
# A busy test machine must not look like a frozen store.
PATIENT = {"milter_deadline": "20s", "store_timeout": "20s"}


def give(service, action):
    batch = [service.submit(copy(1, -number)) for number in range(1, 4)][-1]["batch_id"]
    service.put(f"/v1/batches/{batch}/verdict", json={"action": action}).raise_for_status()
    return batch


def held(service, batch):
    mails = service.read("/v1/held/mails", batch_id=batch, limit=1000)["items"]
    return sorted(each["queue_id"] for each in mails)


@contextmanager
def full(redis_server):
    redis_server.client.config_set("maxmemory", 1)
    yield
    redis_server.client.config_set("maxmemory", 0)


def test_no_copy_escapes_a_flood_and_each_is_counted_once(serve, redis_server, mta):
    with far_redis(redis_server.port) as url:
        service = serve(*MILTER, "--store", url, "--workers", "3", **PATIENT)
        wait_for(lambda: service.log.count("uses the model") == 3)
        batch, copies = give(service, "reject"), [copy(1, number) for number in range(600)]
        links = [mta(service.milter_port).greet() for _ in range(150)]
        with ThreadPoolExecutor(150) as pool:
            answers = pool.map(lambda at: [links[at].send(raw).status for raw in copies[at::150]], range(150))
            assert [status for each in answers for status in each] == ["550"] * 600
        wait_for(lambda: service.read(f"/v1/batches/{batch}")["size"] == 603)
        service.stop()
    members, sizes = checked_window(redis_server.url)
    assert (sum(each.action == "reject" for each in members), list(sizes.values())) == (600, [603])


@pytest.mark.parametrize("window_size", [3, 1000])
def test_no_copy_escapes_while_redis_is_full(serve, redis_server, mta, window_size):
    service = serve(*MILTER, "--store", redis_server.url, window_size=window_size, **PATIENT)
    batch, links = give(service, "reject"), [mta(service.milter_port).greet() for _ in range(10)]
    with full(redis_server):
        for number, link in enumerate(links):
            link.end(copy(1, number))
        assert [link.result().status for link in links] == ["550"] * 10
        assert links[0].send(note(1)).header["action"] == "tag"
        assert service.metric(late_records("reject", "delayed")) == 10
    wait_for(lambda: service.metric(late_records("reject", "recorded")) == 10)
    assert service.read(f"/v1/batches/{batch}")["size"] == 13


def test_a_post_to_a_full_redis_is_refused_and_still_says_what_to_do(serve, redis_server):
    service = serve("--store", redis_server.url)
    batch = give(service, "reject")
    with full(redis_server):
        single = service.post("/v1/mails", content=copy(1, 1))
        line = service.post("/v1/mails/bulk", content=mbox([copy(1, 2)])).json()
        assert service.submit(copy(1, 3), dry_run=True)["action"] == "reject"
    for problem in (single.json(), line["error"]):
        assert (problem["status"], problem["action"], problem["batch_id"]) == (503, "reject", batch)
    assert service.read(f"/v1/batches/{batch}")["size"] == 3


@pytest.fixture(params=["full", "paused", "locked"])
def without_writes(request, tmp_path):
    """A store, and a way to keep it from taking writes for a while."""
    if request.param == "locked":

        @contextmanager
        def locked():
            with closing(sqlite3.connect(tmp_path / "window.db", isolation_level=None)) as other:
                other.execute("BEGIN IMMEDIATE")
                yield

        return f"sqlite:///{tmp_path}/window.db", locked
    redis_server = request.getfixturevalue("redis_server")

    @contextmanager
    def paused():
        redis_server.client.client_pause(600_000, all=False)
        yield
        redis_server.client.client_unpause()

    return redis_server.url, paused if request.param == "paused" else lambda: full(redis_server)


def test_a_hold_that_cannot_be_recorded_stands_is_logged_and_is_recorded_later(serve, without_writes, mta):
    store, refusing = without_writes
    service = serve(*MILTER, "--store", store, **PATIENT)
    batch, link = give(service, "hold"), mta(service.milter_port).greet()
    assert (service.read("/readyz"), service.metric("mailflock_store_writable")) == ({"status": "ok"}, 1)
    with refusing():
        answers = [link.send(copy(1, number), queue_id=f"Q{number}").header for number in range(3)]
        assert {(each["action"], each["batch"]) for each in answers} == {("hold", batch)}
        assert (service.read("/readyz")["status"], service.metric("mailflock_store_writable")) == (
            "read_only",
            0,
        )
        assert re.findall(r"hold is delayed queue_id=(\w+)", service.log) == ["Q0", "Q1", "Q2"]
        assert held(service, batch) == []
    wait_for(lambda: service.metric(late_records("hold", "recorded")) == 3)
    assert held(service, batch) == ["Q0", "Q1", "Q2"]
    assert service.read("/readyz") == {"status": "ok"}


def test_a_late_record_keeps_what_was_told_though_the_verdict_has_changed(serve, redis_server, mta):
    service = serve(*MILTER, "--store", redis_server.url, **PATIENT)
    batch, link = give(service, "hold"), mta(service.milter_port).greet()
    with full(redis_server):
        link.send(copy(1, 1), queue_id="HELD")
        told = [link.send(copy(2, number)).header["batch"] for number in range(3)]
        service.delete(f"/v1/batches/{batch}/verdict").raise_for_status()
    wait_for(lambda: service.metric(late_records("tag", "recorded")) == 3)
    assert held(service, batch) == ["HELD"]
    # Each copy of the new campaign was told a batch of its own, as none could see the others.
    assert len(set(told)) == 3
    found = [service.read(f"/v1/batches/{each}") for each in told]
    assert [(each["batch_id"] in told, each["size"]) for each in found] == [(True, 3)] * 3


def test_a_worker_that_ends_records_what_it_can_and_logs_the_holds_that_it_cannot(serve, redis_server, mta):
    first, second = (serve(*MILTER, "--store", redis_server.url, **PATIENT) for _ in range(2))
    batch = give(first, "hold")
    with full(redis_server):
        mta(first.milter_port).greet().send(copy(1, 1), queue_id="LOST")
        mta(second.milter_port).greet().send(copy(1, 2), queue_id="SAVED")
        first.stop()
    second.stop()
    assert f"ERROR the record of a hold is lost queue_id=LOST server=- batch={batch}" in first.log
    assert held(serve("--store", redis_server.url), batch) == ["SAVED"]


def test_idle_connections_give_way(serve, mta):
    service = serve(*MILTER, "--store", "memory", milter_max_connections=3, max_connections=3, **PATIENT)
    idle = [mta(service.milter_port).greet() for _ in range(3)]
    silent = [mta(service.port) for _ in range(5)]
    assert mta(service.milter_port).greet().send(note(1)).header
    assert (idle[0].rest(), bool(idle[1].send(note(2)).header)) == (b"", True)
    assert service.metric('mailflock_milter_dropped_connections_total{cause="too_many"}') == 1
    assert service.read("/healthz")
    ended = select.select([each.link for each in silent], [], [], 0)[0]
    assert [b"limit of 3 connections" in each.recv(1000) for each in ended] == [True] * 3


def test_unfinished_posts_leave_the_milter_its_memory(serve, mta):
    service = serve(*MILTER, "--store", "memory", max_mail_bytes="1MB", **PATIENT)
    for size in [2**19] * 30 + [2**15] * 20:
        link = mta(service.port).link
        link.sendall(b"POST /v1/mails HTTP/1.1\r\nContent-Length: %d\r\n\r\n%b" % (size + 1, bytes(size)))
    wait_for(lambda: service.post("/v1/mails", content=note(1) + b"x\n" * 50_000).status_code == 503)
    assert mta(service.milter_port).greet().send(note(2) + b"x\n" * 200_000).header


def test_a_mail_whose_file_is_slow_to_read_delays_no_other(serve, mta):
    service = serve(*MILTER, "--store", "memory", **PATIENT)
    slow, other = (mta(service.milter_port).greet() for _ in range(2))
    assert slow.send(with_file(b"<p>A page.</p>", "one.html")).header
    (reader,) = psutil.Process(service.process.pid).children(recursive=True)
    reader.suspend()
    try:
        slow.end(with_file(b"<p>Another page.</p>", "two.html"))
        assert other.send(note(1)).header
        assert select.select([slow.link], [], [], 0)[0] == []
    finally:
        reader.resume()
    assert slow.result().header
