import asyncio
import json
import os
import re

from made_up import note
from mailflock.server.tokens import token_in
from mailflock.server.web.guesses import Guesses
from mailflock.settings import Settings
from servers import free_port, run


def as_(token):
    return {"Authorization": f"Bearer {token}"}


def test_on_loopback_foreign_hosts_and_origins_are_refused(serve):
    service = serve(allowed_hosts="proxy.example")
    own = f"127.0.0.1:{service.port}"
    expected = [
        ({"Host": "localhost:8425"}, 200),
        ({"Host": "[::1]:8425"}, 200),
        ({"Host": "Proxy.example", "Origin": "https://proxy.example"}, 200),
        ({"Origin": f"http://{own}"}, 200),
        ({"Host": "rebound.example"}, 403),
        ({"Host": "127.0.0.1.rebound.example"}, 403),
        ({"Origin": "https://other.example"}, 403),
        ({"Origin": "http://127.0.0.1:1"}, 403),
        ({"Origin": "null"}, 403),
    ]
    found = [
        (each, service.post("/v1/mails", content=note(1), headers=each).status_code) for each, _ in expected
    ]
    assert found == expected


def test_on_any_other_address_the_service_does_not_start_without_a_token(tmp_path):
    done = run("serve", "--host", "0.0.0.0", cwd=tmp_path)
    assert (done.returncode, "needs a token" in done.stderr, list(tmp_path.iterdir())) == (1, True, [])


def test_the_services_own_token_is_private_lasts_and_is_found_by_commands_in_any_folder(serve, tmp_path):
    port = free_port()
    file, first = tmp_path / f"mailflock-{port}.token", serve("--port", port, helpdesk_token="for-the-desk")
    assert (file.stat().st_mode & 0o777, str(file) in first.log, first.token in first.log) == (
        0o600,
        True,
        False,
    )
    for variables in ({}, {"helpdesk_token": "for-the-desk"}):
        assert run("audit", port=port, cwd=tmp_path.parent, **variables).returncode == 0
    token = first.token
    first.forget_token()
    assert (str(file) in first.get("/sign-in").text, first.submit(note(1))["action"]) == (True, "tag")
    assert (
        first.post("/v1/mails", content=note(2), headers={"X-Forwarded-For": "192.0.2.1"}).status_code == 401
    )
    first.stop()

    second = serve("--port", port)
    assert second.token == token
    file.chmod(0o644)
    second.post("/v1/reload").raise_for_status()
    assert (second.get("/v1/batches").status_code, file.stat().st_mode & 0o777) == (401, 0o600)
    file.unlink()
    assert f"as a user who can read '{file}'" in run("batches", port=port).stderr


def test_a_command_takes_only_that_ports_token_from_a_file_that_the_service_names(tmp_path):
    token = "mailflock-8425-" + "0" * 32
    (file := tmp_path / "named").write_text(f"{token}\n")
    (other := tmp_path / "other").write_text("some other secret\n")
    os.mkfifo(pipe := tmp_path / "pipe")
    assert [token_in(file, 8425), token_in(file, 8426)] == [token, None]
    assert [token_in(each, 8425) for each in (other, pipe, tmp_path, tmp_path / "none")] == [None] * 4


def test_a_service_that_cannot_write_its_token_stays_closed_and_takes_mail(serve, tmp_path):
    (tmp_path / f"mailflock-{(port := free_port())}.token").mkdir()
    service = serve("--port", port)
    assert (service.submit(note(1))["action"], service.get("/v1/batches").status_code) == ("tag", 401)
    assert "set admin_token" in service.log


def test_a_token_can_be_limited_to_streams(serve):
    tokens = [{"token": f"token-of-{name}", "role": "admin", "streams": [name]} for name in "ab"]
    service = serve(streams="a,b", tokens=json.dumps(tokens))
    service.headers.update(as_("token-of-a"))
    answer = service.submit(note(1, To="x@example.net"), stream="a")
    service.headers.update(as_("token-of-b"))
    for path in (
        f"/v1/mails/{answer['mail_id']}",
        f"/v1/batches/{answer['batch_id']}",
        "/v1/batches?stream=a",
    ):
        assert service.get(path).status_code == 403
    assert service.post("/v1/mails?stream=a", content=note(2)).status_code == 403
    assert service.delete("/v1/mails?address=x@example.net").json() == {"erased": 0}
    assert set(re.findall(r'stream="(\w+)"', service.get("/metrics").text)) == {"b"}


def test_wrong_tokens_are_slowed_and_lock_nobody_out(monkeypatch):
    tokens, guesses, waits = (
        Settings(admin_token="admin-token", submit_token="in-use-token").all_tokens,
        Guesses(),
        [],
    )

    async def sleep(seconds):
        waits.append(seconds)

    def tried(given, address="192.0.2.1"):
        waits.clear()
        return bool(asyncio.run(guesses.token_among(tokens, given, address))), sum(waits)

    monkeypatch.setattr(asyncio, "sleep", sleep)
    assert tried("in-use-token") == (True, 0)
    assert [tried(f"guess{number}") for number in range(40)][::39] == [(False, 0), (False, 3)]
    assert [tried("in-use-token"), tried("admin-token", "192.0.2.2"), tried("admin-token")] == [
        (True, 0),
        (True, 0),
        (True, 3),
    ]
