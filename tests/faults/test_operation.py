"""The ordinary events of running a service: restarts, signals, odd environments and a store that forgets."""

import json
import os
import signal
import socket
import sqlite3
import ssl
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import psutil
import pytest

from faults.clients import Clients, checked_window
from made_up import copy, mbox, note
from servers import run, wait_for


def mails_in(service):
    return service.metric('mailflock_window_mails{stream="default"}') or 0


def test_a_store_that_comes_back_empty_or_evicts_is_in_the_log_the_metrics_and_the_console(
    serve, redis_server, tmp_path
):
    redis_server.client.config_set("appendonly", "no")
    service = serve("--store", redis_server.url)
    assert "set appendonly yes" in service.log
    service.put(f"/v1/batches/{service.submit(copy(1, 0))['batch_id']}/verdict", json={"action": "hold"})
    assert run("export", tmp_path / "export", store=redis_server.url).returncode == 0
    with Clients(service.port) as clients:
        clients.wait_for_mails()
        redis_server.client.flushall()
        redis_server.client.config_set("maxmemory-policy", "allkeys-lru")
        for kind, said in (("emptied", "came back empty"), ("evicting", "allkeys-lru")):
            wait_for(lambda kind=kind: service.metric(f'mailflock_store_risk{{kind="{kind}"}}') == 1)
            assert (said in service.log, said in service.get("/").text) == (True, True)
    redis_server.client.config_set("maxmemory-policy", "noeviction")
    assert run("import", tmp_path / "export", store=redis_server.url).returncode == 0
    wait_for(lambda: "notice wrong" not in service.get("/").text)


def test_a_short_restart_costs_a_bulk_post_no_line(serve, redis_server):
    service, body = (
        serve("--store", redis_server.url),
        mbox(copy(number % 5, number) for number in range(1500)),
    )
    with ThreadPoolExecutor(1) as pool:
        posting = pool.submit(service.post, "/v1/mails/bulk", content=body)
        wait_for(lambda: redis_server.client.hlen("mailflock:{default}:mails"))
        redis_server.kill()
        assert not posting.done()
        redis_server.start()
    lines = list(map(json.loads, posting.result().iter_lines()))
    assert [each for each in lines if "error" in each] == []
    assert len(lines) == len(checked_window(redis_server.url)[0]) == 1500


def test_sigterm_answers_every_line_of_a_bulk_post_truly(serve, redis_server):
    service, body = serve("--store", redis_server.url), mbox([copy(1, 1)] * 20_000)
    with ThreadPoolExecutor(1) as pool:
        posting = pool.submit(service.post, "/v1/mails/bulk", content=body)
        wait_for(lambda: redis_server.client.hlen("mailflock:{default}:mails"))
        service.process.terminate()
    lines = list(map(json.loads, posting.result().iter_lines()))
    assert (len(lines), "is stopping" in lines[-1]["error"]["detail"]) == (20_000, True)
    assert sum("mail_id" in each for each in lines) == redis_server.client.hlen("mailflock:{default}:mails")


@pytest.mark.parametrize("workers", ["1", "2"])
def test_sighup_stops_nothing_and_workers_end_with_a_killed_parent(serve, workers):
    service = serve("--workers", workers, port="tcp://10.0.0.1:8425")
    with Clients(service.port) as clients:
        clients.wait_for_mails()
        os.killpg(service.process.pid, signal.SIGHUP) if workers == "1" else service.process.send_signal(
            signal.SIGHUP
        )
        wait_for(lambda: "SIGHUP reloaded the settings" in service.log)
        clients.wait_for_mails()
    assert clients.broken_connections == []
    children = psutil.Process(service.process.pid).children()
    service.process.kill()
    service.process.wait()
    wait_for(lambda: all(not each.is_running() or each.status() == "zombie" for each in children))
    socket.create_server(("127.0.0.1", service.port)).close()


def test_kubernetes_own_variable_is_no_port():
    done = run("check", store="memory", port="tcp://10.0.0.1:8425")
    assert ("MAILFLOCK_PORT is not a setting" in done.stderr, "they are valid" in done.stdout) == (True, True)


def test_erasure_beside_a_reader_says_that_it_has_not_finished_stalls_no_mail_and_finishes_later(
    serve, tmp_path
):
    service = serve("--store", "sqlite:///window.db", store_timeout="100ms")
    service.submit(note(1), recipients="secret@example.org")

    def is_on_disk():
        return any(b"secret@example.org" in each.read_bytes() for each in tmp_path.glob("window.db*"))

    with (
        closing(sqlite3.connect(tmp_path / "window.db", isolation_level=None)) as reader,
        ThreadPoolExecutor(1) as pool,
    ):
        reader.execute("BEGIN")
        reader.execute("SELECT count(*) FROM mails").fetchall()
        erasing = pool.submit(service.delete, "/v1/mails?address=secret@example.org")
        while not erasing.done():
            service.submit(note(2))
        assert (erasing.result().status_code, "still in the SQLite file" in erasing.result().text) == (
            202,
            True,
        )
    wait_for(lambda: not is_on_disk())


@contextmanager
def webhook(tmp_path):
    """Over TLS, with an authority of its own. It keeps the stream `slow` waiting."""
    taken, ending = [], threading.Event()

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            stream = json.loads(self.rfile.read(int(self.headers["Content-Length"])))["stream"]
            ending.wait() if stream == "slow" else taken.append(stream)
            self.send_response(204)
            self.end_headers()

    request = "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=test -addext subjectAltName=IP:127.0.0.1"
    subprocess.run(
        [*request.split(), "-keyout", "key", "-out", "ca"], cwd=tmp_path, check=True, capture_output=True
    )
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(tmp_path / "ca", tmp_path / "key")
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.socket = context.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever).start()
        try:
            yield (
                {
                    "webhook_url": f"https://127.0.0.1:{server.server_port}/",
                    "webhook_secret": "a-long-secret",
                },
                taken,
            )
        finally:
            ending.set()
            server.shutdown()


def test_a_webhook_with_a_companys_authority_works_and_a_slow_stream_starves_no_other(
    serve, tmp_path, monkeypatch
):
    for name in ("NO_PROXY", "no_proxy"):
        monkeypatch.setenv(name, "fd00::/8,127.0.0.0/8")
    with webhook(tmp_path) as (settings, taken):
        untrusted = run("check", store="memory", **settings)
        assert (untrusted.returncode, "webhook_ca_file" in untrusted.stdout) == (1, True)
        service = serve(streams="slow,quick", alert_recipients=1, webhook_ca_file=tmp_path / "ca", **settings)
        for number, stream in enumerate(["slow"] * 5 + ["quick"]):
            service.submit(note(number), stream=stream, user=f"user{number}")
        wait_for(lambda: taken == ["quick"], 9)
        assert service.metric('mailflock_webhook_waiting{stream="slow"}') == 5
        service.stop()
        monkeypatch.setenv("SSL_CERT_FILE", "/nowhere.pem")
        refused = run("serve", "--port", 0, store="memory", **settings)
        assert (refused.returncode, "SSL_CERT_FILE" in refused.stderr) == (1, True)
