"""Clients that are slow, endless or deaf, against the real server with less patience."""

import contextlib
import select
import socket
import threading
import time
from functools import partial

import pytest
import uvicorn

from made_up import note
from mailflock.server.api.app import create_app
from mailflock.server.web.connections import LimitedConnection
from mailflock.server.worker import Worker
from mailflock.settings.loading import Settings
from servers import wait_for

POST = b"POST /v1/mails HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer admin-token\r\n"
CHUNKED = b"Transfer-Encoding: chunked\r\n\r\n"
CHUNK = b"10000\r\n%b\r\n" % (b"x\n" * 0x8000)
HEALTH = b"GET /healthz HTTP/1.1\r\nHost: localhost\r\n\r\n"


class Impatient(LimitedConnection):
    patience = 0.5


@pytest.fixture(scope="module")
def worker():
    return Worker(
        Settings(store="memory", max_mail_bytes="4MB", max_bulk_bytes="4MB", admin_token="admin-token")
    )


@pytest.fixture(scope="module")
def server(worker):
    app = create_app(worker, lambda _: worker.running())
    server = uvicorn.Server(
        uvicorn.Config(app, host="127.0.0.1", port=0, http=partial(Impatient, most=100), log_config=None)
    )
    thread = threading.Thread(target=server.run)
    thread.start()
    wait_for(lambda: server.started)
    yield server
    server.should_exit = True
    thread.join()


@pytest.fixture
def link(server, caplog):
    with socket.create_connection(server.servers[0].sockets[0].getsockname(), timeout=30) as link:
        yield link
    wait_for(lambda: not server.server_state.tasks)
    logged = caplog.get_records("call") + caplog.get_records("teardown")
    assert [each.message for each in logged if each.levelname == "ERROR"] == []


def answer_to_endless(link, start, piece, pause=0.0):
    """All that the server says before it hangs up."""
    answer, deadline = b"", time.monotonic() + 30
    link.sendall(start)
    with contextlib.suppress(ConnectionError):
        while True:
            assert time.monotonic() < deadline, "the server never hung up"
            if not select.select([link], [], [], pause)[0]:
                with contextlib.suppress(ConnectionError):
                    link.sendall(piece)
            elif more := link.recv(2**16):
                answer += more
            else:
                break
    return answer


@pytest.mark.parametrize(
    ("start", "piece"),
    [
        (b"", b""),
        (POST + b"X-Slow: ", b"x"),
        (POST + b"Content-Length: 100000\r\n\r\n", b"x"),
        (POST.replace(b"mails", b"mails/bulk") + CHUNKED, b"1\r\nx\r\n"),
        (POST.replace(b"mails", b"batches/x/merge") + b"Content-Length: 100\r\n\r\n", b""),
        (HEALTH + POST, b""),
    ],
    ids=["silence", "head", "body", "bulk", "admin", "second request"],
)
def test_a_slow_request_gets_408(link, start, piece):
    last = answer_to_endless(link, start, piece, pause=0.05).rpartition(b"HTTP/1.1 ")[2]
    assert last.startswith(b"408 ")
    assert b'"detail":"the request came too slowly"' in last


@pytest.mark.parametrize(
    ("start", "piece", "status"),
    [
        (b"GET /", b"x" * 9000, b"431"),
        (POST + b"X-Long: ", b"x" * 9000, b"431"),
        (POST, b"a: b\r\n" * 1000, b"431"),
        (POST + CHUNKED + b"0\r\n", b"a: b\r\n" * 1000, b"431"),
        (POST + CHUNKED, CHUNK, b"413"),
        (POST.replace(b"mails", b"mails/bulk") + CHUNKED, CHUNK, b"413"),
        (POST.replace(b"mails", b"batches/x/merge") + CHUNKED, CHUNK, b"413"),
    ],
    ids=["URL", "header", "headers", "trailers", "body", "bulk", "admin"],
)
def test_an_endless_request_is_refused_once_and_cut_off(link, start, piece, status):
    assert [each[:3] for each in answer_to_endless(link, start, piece).split(b"HTTP/1.1 ")[1:]] == [status]


def test_endless_requests_that_wait_for_no_answer_end_the_connection(link):
    assert answer_to_endless(link, HEALTH * 500, HEALTH).count(b"200 OK") > 100


def test_a_client_that_reads_no_answer_is_cut_off(server, link):
    link.sendall(HEALTH.replace(b"healthz", b"static-offline-docs/swagger-ui-bundle.js") * 20)
    assert link.recv(12) == b"HTTP/1.1 200"
    wait_for(lambda: not server.server_state.connections)


def test_an_upload_that_keeps_coming_may_take_long(link):
    link.sendall(POST + CHUNKED + b"%x\r\n%b\r\n" % (len(note(1)), note(1)))
    for _ in range(12):
        link.sendall(CHUNK * 4)
        time.sleep(Impatient.patience / 6)
    link.sendall(b"0\r\n\r\n")
    assert link.recv(12) == b"HTTP/1.1 200"


def test_the_time_that_the_service_takes_is_not_held_against_the_client(link, worker):
    with worker.service.streams[0].window._lock:
        link.sendall(POST + b"Content-Length: %d\r\n\r\n%b" % (len(note(2)), note(2)))
        time.sleep(Impatient.patience * 2.5)
    assert link.recv(12) == b"HTTP/1.1 200"
