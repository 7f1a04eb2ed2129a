import os
import resource
import signal
import socket
import sqlite3
import subprocess
from contextlib import ExitStack, closing, suppress
from pathlib import Path
from select import select

import pytest

from faults.clients import Clients, checked_window
from made_up import copy, mail, mbox
from milter.mta import Mta
from servers import RedisServer, wait_for


def workers_of(service):
    listed = subprocess.run(
        ["pgrep", "-P", str(service.process.pid), "-f", "spawn_main"], capture_output=True
    )
    return set(map(int, listed.stdout.split()))


def test_killed_workers_are_replaced_and_lose_nothing(serve, store):
    service = serve("--store", store, "--workers", "2")
    with Clients(service.port) as clients:
        clients.wait_for_mails()
        for worker in (first := workers_of(service)):
            os.kill(worker, signal.SIGKILL)
            clients.wait_for_mails()
        clients.wait_until(lambda: len(workers_of(service) - first) == 2)
    assert clients.broken_connections
    clients.check(store)


@pytest.fixture
def durable_redis(_redis_installed, tmp_path):
    """A Redis that has written all that it acknowledges.

    With the usual `appendfsync everysec`, it keeps acknowledged writes in memory for as long as a slow fsync
    is under way, and a kill then loses them.
    """
    server = RedisServer(tmp_path, "--appendfsync", "always")
    server.start()
    yield server
    server.kill()


def test_redis_is_killed_and_started_again(serve, durable_redis):
    service = serve("--store", durable_redis.url, "--workers", "2")
    with Clients(service.port) as clients:
        for _ in range(2):
            clients.wait_for_mails()
            durable_redis.kill()
            clients.wait_for_refusals("cannot use Redis")
            durable_redis.start()
        clients.wait_for_mails()
    clients.check(durable_redis.url)


def test_a_commit_whose_answer_came_too_late_counts_once(serve, redis_server):
    service = serve("--store", redis_server.url, store_timeout="200ms")
    with Clients(service.port) as clients:
        for _ in range(2):
            clients.wait_for_mails()
            redis_server.process.send_signal(signal.SIGSTOP)
            clients.wait_for_refusals("Timeout", 5)
            redis_server.process.send_signal(signal.SIGCONT)
    clients.check(redis_server.url)


def test_no_client_notices_that_the_scripts_are_flushed(serve, redis_server):
    service = serve("--store", redis_server.url)
    with Clients(service.port) as clients:
        for _ in range(10):
            clients.wait_for_mails(20)
            redis_server.client.script_flush()
    assert (clients.refusals, clients.broken_connections) == ([], [])
    clients.check(redis_server.url)


def test_a_full_redis_refuses_mail_and_takes_a_verdict(serve, redis_server):
    service, admin = serve("--store", redis_server.url), redis_server.client
    with Clients(service.port) as clients:
        clients.wait_for_mails()
        admin.config_set("maxmemory", admin.info("memory")["used_memory"] + 200_000)
        clients.wait_for_refusals("maxmemory")
        largest = service.read("/v1/batches")["items"][0]["batch_id"]
        assert service.put(f"/v1/batches/{largest}/verdict", json={"action": "reject"}).status_code == 200
        admin.config_set("maxmemory", 0)
        clients.wait_for_mails()
    clients.check(redis_server.url)


def test_a_full_redis_takes_mail_again_when_old_mail_has_left(serve, redis_server):
    service, admin = serve("--store", redis_server.url, window_age="1s"), redis_server.client
    # None in bulk: the first part of a post would have left the window before the rest was taken.
    with Clients(service.port, in_bulk=[False] * 3) as clients:
        clients.wait_for_mails(100)
        admin.config_set("maxmemory", admin.info("memory")["used_memory"])
        clients.wait_for_refusals("maxmemory", 5)
        clients.wait_for_mails()
    service.stop()
    checked_window(redis_server.url)


@pytest.fixture
def disk(tmp_path):
    """A small file system of its own where that may be mounted."""
    (folder := tmp_path / "disk").mkdir()
    subprocess.run(["mount", "-t", "tmpfs", "-o", "size=32m", "none", folder], capture_output=True)
    yield folder
    if folder.is_mount():
        subprocess.run(["umount", "--lazy", folder], check=True)


def leave_room(disk, service, room):
    """For that many more bytes, or for any number if None."""
    ballast = Path(disk, "ballast")
    if not disk.is_mount():
        largest = max(each.stat().st_size for each in disk.glob("*.db"))
        limit = resource.RLIM_INFINITY if room is None else largest + room
        resource.prlimit(service.process.pid, resource.RLIMIT_FSIZE, (limit, resource.RLIM_INFINITY))
    elif room is None:
        ballast.unlink()
    else:
        with suppress(OSError):
            ballast.write_bytes(bytes(32 * 2**20))
        os.truncate(ballast, ballast.stat().st_size - room)


def test_a_full_disk_refuses_mail_and_leaves_the_sqlite_file_whole(disk, serve):
    store = f"sqlite:///{disk}/window.db"
    service = serve("--store", store)
    with Clients(service.port) as clients:
        for room in (0, 100_000):
            clients.wait_for_mails()
            leave_room(disk, service, room)
            clients.wait_for_refusals("disk")
            assert service.read("/v1/batches")["items"]
            leave_room(disk, service, None)
        clients.wait_for_mails()
    clients.check(store)
    with closing(sqlite3.connect(disk / "window.db")) as db:
        assert db.execute("PRAGMA integrity_check").fetchall() == [("ok",)]


@pytest.mark.parametrize(("workers", "ending"), [("1", "stop"), ("1", "kill"), ("2", "stop")])
def test_a_service_that_starts_on_a_full_disk_enforces_verdicts_and_writes_once_there_is_room(
    disk, serve, workers, ending
):
    if not disk.is_mount():
        pytest.skip("needs the right to mount a tmpfs")
    store = f"sqlite:///{disk}/window.db"
    first = serve("--store", store)
    batch = [first.submit(copy(1, number)) for number in range(3)][-1]["batch_id"]
    first.put(f"/v1/batches/{batch}/verdict", json={"action": "reject"}).raise_for_status()
    getattr(first, ending)()
    leave_room(disk, first, 0)

    service = serve("--store", store, "--workers", workers, "--milter", "127.0.0.1:0", milter_deadline="20s")
    wait_for(lambda: service.log.count("uses the model") == int(workers))
    assert "its disk is full" in service.log
    for number in range(3, 9):
        with closing(Mta(service.milter_port)) as link:
            assert link.greet().send(copy(1, number)).status == "550"
    refused = service.post("/v1/mails", content=copy(1, 9)).json()
    assert (refused["status"], refused["action"], "disk is full" in refused["detail"]) == (
        503,
        "reject",
        True,
    )
    assert service.read("/readyz")["status"] == "read_only"

    leave_room(disk, service, None)
    wait_for(lambda: service.read(f"/v1/batches/{batch}")["size"] == 9)
    assert service.submit(copy(1, 9))["batch_size"] == 10
    assert service.read("/readyz") == {"status": "ok"}
    assert list(checked_window(store)[1].values()) == [10]


def test_a_bulk_post_that_finds_no_room_on_disk_gets_503(serve):
    service, body = serve("--store", "memory", max_mail_bytes="10KB"), mbox([mail("word " * 1000)] * 40)
    resource.prlimit(service.process.pid, resource.RLIMIT_FSIZE, (100_000, resource.RLIM_INFINITY))
    refused = service.post("/v1/mails/bulk", content=body)
    assert (refused.status_code, refused.headers["retry-after"]) == (503, "5")
    assert service.submit(mail("word " * 1000))["batch_size"] == 1


def test_requests_past_the_queue_are_shed_and_the_rest_are_answered(serve, redis_server):
    service, head = serve("--store", redis_server.url, store_timeout="60s"), b"POST /v1/mails HTTP/1.1\r\n"
    raw = copy(1, 1)
    service.submit(raw)
    redis_server.process.send_signal(signal.SIGSTOP)
    with ExitStack() as stack:
        address = ("127.0.0.1", service.port)
        links = [stack.enter_context(socket.create_connection(address, timeout=60)) for _ in range(400)]
        for link in links:
            link.sendall(head + b"Host: localhost\r\nContent-Length: %d\r\n\r\n%b" % (len(raw), raw))
        wait_for(lambda: len(select(links, [], [], 0)[0]) >= 400 - 256)
        assert service.get("/healthz").status_code == 200
        redis_server.process.send_signal(signal.SIGCONT)
        answers = [link.recv(1000).lower() for link in links]
    taken = sum(each.startswith(b"http/1.1 200") for each in answers)
    shed = sum(each.startswith(b"http/1.1 503") and b"retry-after: 5" in each for each in answers)
    assert (taken + shed, 250 <= taken <= 256) == (400, True)
    assert f"mailflock_shed_requests_total {shed}.0" in service.get("/metrics").text
    assert service.submit(raw)["batch_size"] == taken + 2
