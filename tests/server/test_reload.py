"""Settings change while the service runs, on every worker or on none."""

import json
import signal
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from itertools import count

import httpx
import psutil
import pytest

from faults.clients import Clients, checked_window
from made_up import copy, note
from mailflock.errors import InputError
from mailflock.server.configuration import Configuration, InForce
from mailflock.server.tokens import configured_access
from mailflock.settings import Settings, load_settings
from milter.mta import Mta
from servers import free_port, run, wait_for


def rule(name):
    return f'[[rules]]\nname = "{name}"\naction = "hold"\nmin_size = 2\n'


def reasons(service):
    """Returns what a mail of the first template gets, over enough new connections to meet every worker."""
    headers, url = {"Connection": "close"}, "/v1/mails?dry_run=true"
    return {service.post(url, content=copy(1, 1), headers=headers).json()["reason"] for _ in range(12)}


def workers_of(service):
    children = psutil.Process(service.process.pid).children()
    return [each for each in children if "spawn_main" in " ".join(each.cmdline())]


@pytest.fixture
def file(tmp_path):
    (file := tmp_path / "settings.toml").write_text(rule("first"))
    return file


def test_ten_reloads_under_load_leave_no_mail_unscanned_and_reach_every_worker(serve, file, store_of_kind):
    store, done, numbers = store_of_kind("redis"), threading.Event(), count(1_000_000)
    flags = ("--config", file, "--store", store, "--workers", "2", "--milter", "127.0.0.1:0")
    # A busy test machine must not look like a frozen store.
    service = serve(*flags, milter_deadline="20s", store_timeout="20s")
    wait_for(lambda: service.log.count("uses the model") == 2)
    service.submit(copy(1, 0))

    def deliver():
        with closing(Mta(service.milter_port).greet()) as link:
            return [link.send(note(next(numbers))).header for _ in iter(done.is_set, True)]

    with ThreadPoolExecutor(2) as pool, Clients(service.port, in_bulk=(False, True)) as clients:
        delivering = [pool.submit(deliver) for _ in range(2)]
        try:
            for number in range(10):
                clients.wait_for_mails(6)
                file.write_text(rule(f"rule{number}"))
                if number % 5:
                    assert service.post("/v1/reload").json()["changed"] == ["rules"]
                else:
                    service.process.send_signal(signal.SIGHUP)
                    wait_for(lambda so_far=number: service.log.count("reloaded the settings") > so_far)
                assert reasons(service) == {f"rule:rule{number}"}
        finally:
            done.set()
    headers = [header for each in delivering for header in each.result()]
    assert (len(headers) > 10, None in headers, clients.refusals, clients.broken_connections) == (
        True,
        False,
        [],
        [],
    )
    assert len(checked_window(store)[0]) == 1 + len(headers) + len(clients.acknowledged)

    file.write_text("rules = [")
    service.process.send_signal(signal.SIGHUP)
    wait_for(lambda: "were not reloaded" in service.log)
    for each in workers_of(service):
        each.kill()
    wait_for(lambda: service.log.count("uses the model") == 4)
    assert reasons(service) == {"rule:rule9"}, "a new worker has what was last in force, and not the file"


def test_the_command_says_what_changed_what_did_not_and_why(serve, file):
    service = serve("--config", file)
    service.submit(copy(1, 0))

    def reload(text, **variables):
        file.write_text(text)
        done = run("reload", port=service.port, **variables)
        return done.returncode, done.stdout + done.stderr

    for variables in ({}, {"config": file}):
        status, said = reload("margn = 1\n" + rule("second"), **variables)
        assert (status, "stay as they were" in said, "did you mean margin" in said) == (1, True, True), said
    assert reasons(service) == {"rule:first"}

    status, said = reload(
        'window_size = 7\nexempt_users = ["ann"]\ntrap_addresses = ["t@example.org"]\n' + rule("first")
    )
    assert (
        status,
        "Changed: exempt_users, trap_addresses." in said,
        "restart the service: window_size." in said,
    ) == (0, True, True)
    assert service.submit(copy(1, 2), user="ann")["action"] == "tag"
    batch = service.submit(copy(1, 3), recipients="t@example.org")["batch_id"]
    assert service.read(f"/v1/batches/{batch}")["evidence"]["traps"] == 1

    webhook = f'webhook_url = "http://127.0.0.1:{free_port()}/"\nwebhook_secret = "not-a-secret"\n'
    assert reload(webhook + "alert_recipients = 1\n")[0] == 0
    assert service.submit(note(1), user="bob")["alert_id"]
    wait_for(lambda: "the webhook did not take" in service.log)

    # The command reads the same file, so it has only the new token.
    for token in ("first-token", "second-token"):
        before = dict(service.headers)
        assert reload(f'admin_token = "{token}"', config=file)[0] == 0
        assert service.post("/v1/reload", headers=before).status_code == 401
        service.headers["Authorization"] = f"Bearer {token}"
        assert service.get("/v1/batches").status_code == 200
    assert httpx.post(f"{service.base_url}/v1/mails", content=note(2), trust_env=False).status_code == 401


def test_a_token_is_withdrawn_while_the_store_is_down(serve, file, redis_server):
    redis_server.kill()
    file.write_text('admin_token = "admin-token"\nread_token = "read-token"')
    service = serve("--config", file, "--store", redis_server.url, "--milter", "127.0.0.1:0")
    service.headers["Authorization"] = "Bearer read-token"
    assert service.get("/v1/batches").status_code == 503
    file.write_text('admin_token = "admin-token"')
    service.process.send_signal(signal.SIGHUP)
    wait_for(lambda: service.get("/v1/batches").status_code == 401)


@pytest.mark.parametrize(
    ("text", "why"),
    [
        ('host = "0.0.0.0"', "needs a token there"),
        ('host = "127.0.0.1"', "needs a token there"),
        (
            'admin_token = "admin-token"\nstreams = ["default", "new"]\n' + rule("a") + 'streams = ["new"]',
            "restart",
        ),
        (
            'webhook_url = "https://127.0.0.1/"\nwebhook_secret = "no-secret"\nwebhook_ca_file = "no.pem"',
            "no.pem",
        ),
    ],
)
def test_settings_that_the_running_service_cannot_have_change_nothing(file, text, why):
    started = Settings(host="0.0.0.0", admin_token="admin-token")
    before = InForce(started, configured_access(started))
    configuration = Configuration(before, started, lambda: load_settings(file))
    file.write_text(text)
    with pytest.raises(InputError, match=why):
        configuration.reload("a test")
    assert configuration.in_force is before


def test_hosts_whose_settings_differ_are_shown_until_they_agree(serve, file, store_of_kind):
    tenant = json.dumps([{"token": "tenant-token", "role": "read", "streams": ["default"]}])
    flags = ("--config", file, "--store", store_of_kind("redis"))
    one, other = (serve(*flags, tokens=tenant, max_connections=most) for most in (100, 200))

    def differences():
        return [each["differs_in"] for each in one.read("/v1/hosts")["items"]]

    wait_for(lambda: differences() == [[], []])
    file.write_text(rule("second"))
    assert f":{other.port} differs in: rules. Reload it too." in run("reload", port=one.port).stderr
    assert run("hosts", port=other.port).stdout.split()[-2:] == [
        one.read("/v1/hosts")["items"][0]["name"],
        "rules",
    ]
    wait_for(lambda: "differ in rules" in other.get("/").text)
    assert other.metric("mailflock_differing_settings") == 1
    assert one.get("/v1/hosts", headers={"Authorization": "Bearer tenant-token"}).status_code == 403
    assert run("reload", port=other.port).stderr == ""
    assert differences() == [[], []]
