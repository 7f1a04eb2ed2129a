import re
import signal
import socket
from contextlib import ExitStack

import pytest

from made_up import copy, mbox, note
from servers import free_port, run, wait_for


def test_a_killed_service_loses_nothing_that_it_acknowledged(serve, store):
    service = serve("--store", store)
    posted = [service.submit(copy(1, number)) for number in range(5)]
    service.kill()
    service = serve("--store", store)
    members = service.read(f"/v1/batches/{posted[0]['batch_id']}/mails")["items"]
    assert [each["mail_id"] for each in members] == [each["mail_id"] for each in posted]
    assert service.submit(copy(1, 5))["batch_size"] == 6


def test_while_redis_is_down_the_answer_is_503_and_afterwards_nothing_is_lost(serve, redis_server):
    service = serve("--store", redis_server.url)
    service.submit(copy(1, 1))
    redis_server.kill()
    for response in (
        service.post("/v1/mails", content=copy(1, 2)),
        service.post("/v1/mails/bulk", content=mbox([note(1)])),
        service.get("/readyz"),
    ):
        assert (response.status_code, response.headers["retry-after"]) == (503, "5")
        assert "cannot use Redis" in response.json()["detail"]
    assert service.get("/healthz").status_code == 200
    assert "mailflock_store_up 0.0" in service.get("/metrics").text
    redis_server.start()
    assert service.submit(copy(1, 2))["batch_size"] == 2


def test_workers_that_start_while_redis_is_down_wait_for_it(serve, redis_server):
    service = serve("--store", redis_server.url, "--workers", "2")
    redis_server.kill()
    wait_for(lambda: "this worker cannot start" in service.log)
    assert (service.get("/healthz").status_code, service.get("/readyz").status_code) == (200, 503)
    redis_server.start()
    wait_for(lambda: service.post("/v1/mails", content=note(1)).is_success)


def test_a_frozen_redis_gives_503(serve, redis_server):
    service = serve("--store", redis_server.url, store_timeout="500ms")
    service.submit(note(1))
    redis_server.process.send_signal(signal.SIGSTOP)
    assert service.post("/v1/mails", content=note(2)).status_code == 503


@pytest.mark.parametrize("workers", ["1", "2"])
def test_metrics_count_for_all_workers(serve, store, workers):
    service = serve("--store", store, "--workers", workers)
    for raw in (*(copy(1, number) for number in range(20)), b""):
        service.post("/v1/mails", content=raw, headers={"Connection": "close"})
    metrics = service.get("/metrics").text
    counts = dict(re.findall(r'mailflock_mails_total{outcome="(\w+)",stream="default"} (\d+)', metrics))
    assert counts == {"opened": "1", "joined": "19", "refused": "1", "store_error": "0"}
    assert 'mailflock_window_mails{stream="default"} 20.0' in metrics


def test_an_idle_service_sweeps(serve):
    service = serve(window_age="1s")
    path = f"/v1/mails/{service.submit(note(1))['mail_id']}"
    wait_for(lambda: service.get(path).status_code == 404)


def test_the_api_page_loads_nothing_from_outside(service):
    resources = re.findall(r'(?:src|href)="([^"]+)"', service.get("/docs").text)
    assert resources
    assert [
        each for each in resources if not each.startswith("/") or service.get(each).status_code != 200
    ] == []


def test_what_keeps_the_service_from_starting_is_named(service, tmp_path):
    for flags, cause in (
        (["--port", service.port], "Address already in use"),
        (["--store", f"redis://127.0.0.1:{free_port()}"], "Connection refused"),
        (["--model", "none.json"], "cannot read the model none.json"),
        (["--workers", 0], "bad setting workers"),
        (["--workers", 2, "--store", "sqlite:///:memory:"], "cannot share"),
    ):
        done = run("serve", *flags, cwd=tmp_path)
        assert (done.returncode, cause in done.stderr) == (1, True), done.stderr


def test_a_stream_that_was_dropped_is_named_until_it_is_emptied(serve, store):
    first = serve("--store", store, streams="default,old,unused")
    first.submit(note(1), stream="old")
    first.submit(note(1))
    assert re.findall(r"has mail in the stream '(\w+)'", serve("--store", store).log) == ["old"]
    emptier = serve("--store", store, streams="old", window_age="1s")
    wait_for(lambda: 'mailflock_window_mails{stream="old"} 0.0' in emptier.get("/metrics").text)
    assert "has mail" not in serve("--store", store).log


def test_when_bodies_fill_the_budget_a_post_is_shed_unread(serve):
    service = serve(max_mail_bytes="1MB")
    head = b"POST /v1/mails HTTP/1.1\r\nHost: localhost\r\nContent-Length: 1048576\r\n"

    def first_answer():
        with socket.create_connection(("127.0.0.1", service.port), timeout=30) as link:
            link.sendall(head + b"Expect: 100-continue\r\n\r\n")
            return link.recv(100).split()[1]

    with ExitStack() as stalled:
        for _ in range(10):
            link = stalled.enter_context(socket.create_connection(("127.0.0.1", service.port), timeout=30))
            link.sendall(head + b"\r\n" + bytes(1_000_000))
        wait_for(lambda: first_answer() == b"503")
        service.submit(note(1))
    wait_for(lambda: first_answer() == b"100")
    for path in ("/v1/mails", "/v1/mails/bulk") * 12:
        assert service.post(path, content=mbox([b"To: x\n\n" + b" " * 1_000_000])).status_code == 200
