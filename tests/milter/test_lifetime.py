"""Starting, stopping, and doing without the store."""

import grp
import os
import signal
import socket
import stat

import pytest

from made_up import copy, note
from mailflock.errors import InputError
from mailflock.settings import load_settings
from milter.mta import END, content, late_records
from servers import free_port, run, wait_for

MILTER = ("--milter", "127.0.0.1:0")


def refuses(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) != 0


@pytest.mark.parametrize("workers", ["1", "2"])
def test_sigterm_finishes_the_mail_in_hand_and_does_not_wait_for_idle_connections(serve, mta, workers):
    service = serve(*MILTER, "--workers", workers, milter_deadline="20s")
    idle, busy = mta(service.milter_port).greet(), mta(service.milter_port).greet()
    busy.begin()
    service.process.terminate()
    assert idle.rest() == b""
    wait_for(lambda: refuses(service.milter_port))
    busy.link.sendall(content(note(1)) + END)
    assert busy.result().header["size"] == "1"
    service.process.wait(30)
    assert "gave up" not in service.log


def test_the_deadline_holds_while_the_store_hangs_and_the_record_says_what_was_told(serve, redis_server, mta):
    service = serve(*MILTER, "--store", redis_server.url, store_timeout="10m", milter_deadline="500ms")
    links = [mta(service.milter_port).greet() for _ in range(12)]
    redis_server.process.send_signal(signal.SIGSTOP)
    for number, link in enumerate(links):
        link.end(copy(1, number, X_Mailflock_Batch="forged"))
    results = [link.result() for link in links]
    redis_server.process.send_signal(signal.SIGCONT)
    assert {(each.status, each.header, len(each.removed)) for each in results} == {("accepted", None, 1)}
    assert service.metric('mailflock_milter_unscanned_total{cause="deadline"}') == 12
    wait_for(lambda: service.metric(late_records("allow", "recorded")) == 12)
    recorded = service.read("/v1/mails", q="Q1")["items"]
    assert [(each["action"], each["reason"]) for each in recorded] == [("allow", "unscanned:deadline")] * 12


def test_mail_passes_an_internal_error(serve, redis_server, mta):
    service = serve(*MILTER, "--store", redis_server.url, milter_deadline="20s")
    service.may_log_tracebacks = True
    link, mails = mta(service.milter_port).greet(), "mailflock:{default}:mails"
    link.send(copy(1, 1))
    redis_server.client.hset(mails, redis_server.client.hkeys(mails)[0], b"damaged")
    result = link.send(copy(1, 2, X_Mailflock_Batch="forged"))
    assert (result.status, result.header, len(result.removed)) == ("accepted", None, 1)
    wait_for(lambda: "reason=unscanned:internal_error" in service.log)


def test_the_milter_starts_without_its_store_and_takes_it_up_later(serve, redis_server, mta):
    redis_server.kill()
    service = serve(*MILTER, "--store", redis_server.url)
    link = mta(service.milter_port).greet()
    result = link.send(note(1, X_Mailflock_Batch="forged"))
    assert (result.status, result.header, len(result.removed)) == ("accepted", None, 1)
    redis_server.start()
    wait_for(lambda: link.send(note(1)).header)
    assert service.metric('mailflock_milter_unscanned_total{cause="store_error"}') >= 1


def test_a_socket_file_gets_its_mode_and_group_and_only_a_stale_one_is_replaced(serve, mta, tmp_path):
    group = grp.getgrgid(os.getegid() if os.geteuid() else 1)
    path, flags = tmp_path / "m.sock", ("--milter", "unix:m.sock")
    first = serve(*flags, milter_socket_mode="620", milter_socket_group=group.gr_name)
    assert (stat.S_IMODE(path.stat().st_mode), path.stat().st_gid) == (0o620, group.gr_gid)
    assert "already in use" in run("serve", "--port", 0, *flags, cwd=tmp_path).stderr
    first.kill()
    serve(*flags, "--workers", "2", milter_deadline="20s")
    assert mta(path).greet().send(note(1)).header


def test_a_mistake_still_keeps_the_milter_from_starting(tmp_path, redis_server):
    (tmp_path / "file").write_text("kept")
    for flags, cause in (
        (["--store", "mysql://x"], "store must be"),
        (["--store", "sqlite:///no/folder/x.db"], "cannot open"),
        (["--store", f"redis://me:wrong@127.0.0.1:{redis_server.port}"], "invalid username-password"),
        (["--store", f"redis://127.0.0.1:{redis_server.port}/99"], "DB index"),
        (["--store", f"redis://127.0.0.1:{free_port()}", "--model", "none.json"], "cannot read the model"),
        (["--milter", "unix:file"], "already in use"),
    ):
        done = run("serve", "--port", 0, *MILTER, *flags, cwd=tmp_path)
        assert (done.returncode, cause in done.stderr) == (1, True), done.stderr
    assert (tmp_path / "file").read_text() == "kept"


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"milter": "8424"}, "neither HOST:PORT"),
        ({"milter": "inet:8424@localhost"}, "neither HOST:PORT"),
        ({"milter": "localhost:99999"}, "neither HOST:PORT"),
        ({"milter": "unix:"}, "neither HOST:PORT"),
        ({"milter": "[::1]:8424", "streams": "in"}, "`milter_stream` is 'default'"),
        ({"milter_socket_mode": 660}, "octal digits in quotes"),
        ({"milter_clients": "mx.example"}, "milter_clients"),
    ],
)
def test_a_bad_milter_setting_is_named(settings, cause):
    with pytest.raises(InputError, match=cause):
        load_settings(**settings)
