"""Several customers behind one mail server, each with a stream."""

import json
import sqlite3
from contextlib import closing

import pytest

from made_up import copy, note
from mailflock.cli.agent.mailboxes import is_in_domains
from mailflock.settings import Settings
from milter.mta import END, Mta, content, envelope, macros
from servers import wait_for

CUSTOMERS = [
    {"stream": "acme", "domains": ["acme.example", "bücher.example"]},
    {"stream": "bolt", "domains": ["bolt.example", "bolt.acme.example"]},
]
STREAMS = ["default", "acme", "bolt"]
ANN, BOB = "ann@acme.example", "bob@bolt.example"
SETTINGS = {
    "streams": ",".join(STREAMS),
    "customers": json.dumps(CUSTOMERS),
    "milter": "127.0.0.1:0",
    "milter_deadline": "8s",
    "admin_token": "the-hosts-token",
    "submit_token": "the-submit-token",
    "tokens": json.dumps([{"token": "acmes-own-token", "role": "admin", "streams": ["acme"]}]),
}


@pytest.fixture
def host(shared_service):
    service = shared_service(**SETTINGS)
    service.headers["Authorization"] = "Bearer the-hosts-token"
    return service


def by_milter(service, raw, *recipients):
    """Returns the reply's status, and whether the mail got a header."""
    with closing(Mta(service.milter_port).greet()) as mta:
        mta.link.sendall(macros(b"M", queue_id="Q1") + envelope(recipients=recipients))
        mta._read()
        mta.link.sendall(content(raw) + END)
        result = mta.result()
    return {"accepted": "accepted", "451": "defer", "550": "reject"}[result.status], bool(result.header)


def by_post(service, raw, *recipients):
    """Posts as the rspamd plug-in does, and returns the same."""
    body = {"message": raw.decode(), "recipients": recipients, "queue_id": "Q1", "deadline": 8}
    answer = service.post("/v1/mails", json=body | {"detect_retry": True}).raise_for_status().json()
    return answer["action"] if answer["action"] in ("defer", "reject") else "accepted", not answer["shared"]


front_ends = pytest.mark.parametrize("offer", [by_milter, by_post])


def stored(service, raw):
    """Returns, for each stream that has the mail, its recipients there, its action and the reason."""
    query = raw.partition(b"Message-ID: ")[2].split()[0].decode()
    found = {name: service.read("/v1/mails", q=query, stream=name)["items"] for name in STREAMS}
    assert all(len(each) <= 1 for each in found.values())
    return {
        name: (*each["recipients"], each["action"], each["reason"]) for name in found for each in found[name]
    }


def judge(service, stream, action):
    batch = [service.submit(copy(1, at), stream=stream)["batch_id"] for at in range(2)][-1]
    verdict = {"action": action, "whole_template": True}
    service.put(f"/v1/batches/{batch}/verdict", json=verdict).raise_for_status()


@front_ends
def test_a_mail_goes_to_the_stream_of_the_nearest_domain(host, offer):
    streams = {
        "ann@ACME.example": "acme",
        "ann@mail.acme.example": "acme",
        "ann@bücher.example": "acme",
        "ann@xn--bcher-kva.example": "acme",
        "bob@bolt.acme.example": "bolt",
        "acme.example@notacme.example": "default",
        "postmaster": "default",
    }
    for number, (address, stream) in enumerate(streams.items()):
        assert offer(host, note(number), address) == ("accepted", True)
        assert stored(host, note(number)) == {stream: (address.lower(), "tag", "default")}


def test_mail_stays_where_it_is_posted_if_it_is_a_users_or_names_a_customers_stream(host):
    assert host.submit(note(1), recipients=[BOB], user=ANN)["batch_id"].startswith("default-")
    assert host.submit(note(2), recipients=[BOB], stream="acme")["batch_id"].startswith("acme-")


@front_ends
@pytest.mark.parametrize(
    ("verdicts", "reply", "acme", "bolt"),
    [
        ({}, "accepted", ("tag", "default"), ("tag", "default")),
        ({"acme": "allow"}, "accepted", ("allow", "verdict"), ("tag", "default")),
        ({"bolt": "hold"}, "accepted", ("hold", "shared"), ("hold", "verdict")),
        ({"acme": "reject"}, "accepted", ("hold", "shared:reject"), ("hold", "shared")),
        ({"acme": "reject", "bolt": "reject"}, "reject", ("reject", "verdict"), ("reject", "verdict")),
    ],
)
def test_a_mail_to_two_customers_has_one_action_and_is_in_each_stream_once(
    host, offer, verdicts, reply, acme, bolt
):
    for each in verdicts.items():
        judge(host, *each)
    for _ in range(2):
        assert offer(host, copy(1, 9), ANN, BOB) == (reply, False)
    assert stored(host, copy(1, 9)) == {"acme": (ANN, *acme), "bolt": (BOB, *bolt)}


def test_a_customer_sees_nothing_of_anothers_recipients_or_reporters(host):
    judge(host, "acme", "hold")
    by_milter(host, raw := copy(1, 9, To=f"{ANN}, {BOB}"), ANN, BOB)
    wait_for(lambda: len(stored(host, raw)) == 2)  # On a busy machine, the milter answers before it records.
    for reporter in (BOB, "bob"):
        filed = host.post("/v1/reports", content=raw, params={"kind": "spam", "reporter": reporter}).json()
        assert filed["batch_id"].startswith("bolt-")
    host.headers["Authorization"] = "Bearer acmes-own-token"
    assert host.read("/v1/mails", q=BOB)["items"] == []
    for path in (f"/v1/mails?q={ANN}", "/v1/held/mails"):
        text = host.get(path).raise_for_status().text
        assert (ANN in text, "bolt" in text) == (True, False)


def test_only_the_host_deletes_a_mail_to_two_customers_and_it_then_leaves_both_lists(host):
    judge(host, "acme", "hold")
    by_post(host, copy(1, 5), ANN, BOB)
    (held,) = host.read("/v1/held/mails", stream="acme")["items"]
    agent, order = {"host": "mx", "programs": ["postfix"]}, {"task": "delete", "held_ids": [held["held_id"]]}
    host.post("/v1/agent/claims", json=agent).raise_for_status()
    own = host.post("/v1/work?stream=acme", json=order, headers={"Authorization": "Bearer acmes-own-token"})
    assert (own.json()["mails"], "another customer" in own.text) == (0, True)
    host.post("/v1/work?stream=acme", json=order).raise_for_status()
    (job,) = host.post("/v1/agent/claims", json=agent).json()["jobs"]
    assert len(host.read("/v1/held/mails")["items"]) == 2
    host.post(
        "/v1/agent/reports", json={"host": "mx", "reports": [{"work_id": job["work_id"], "event": "done"}]}
    )
    assert host.read("/v1/held/mails")["items"] == []


def release(service, token, **order):
    """Orders the release of acme's one held mail, and returns for how many mails there is work."""
    service.post("/v1/agent/claims", json={"host": "mx", "programs": ["postfix"]}).raise_for_status()
    order = {"task": "release", "held_ids": [held_by_acme(service)["held_id"]]} | order
    given = service.post("/v1/work?stream=acme", json=order, headers={"Authorization": f"Bearer {token}"})
    return given.json()["mails"]


def held_by_acme(service):
    return max(service.read("/v1/held/mails", stream="acme")["items"], key=lambda each: each["held_at"])


@pytest.mark.parametrize("action", ["hold", "reject"])
def test_a_customer_cannot_release_a_mail_that_anothers_stream_stops(host, action):
    judge(host, "bolt", action)
    by_post(host, copy(1, 5), ANN, BOB)
    held = held_by_acme(host)
    assert "another customer" in held["stays_because"]
    one = f"/v1/held/mails/{held['held_id']}/release?stream=acme"
    refused = host.post(one, json={}, headers={"Authorization": "Bearer acmes-own-token"})
    assert "another customer" in refused.json()["detail"]
    assert (release(host, "acmes-own-token", force=True), release(host, "the-hosts-token")) == (0, 0)
    assert release(host, "the-hosts-token", force=True) == 1


def test_a_customer_can_release_a_mail_that_only_its_own_stream_stops(host):
    judge(host, "acme", "hold")
    by_post(host, copy(1, 5), ANN, BOB)
    assert release(host, "acmes-own-token", force=True) == 1


@pytest.mark.parametrize("task", ["release", "delete"])
def test_a_customer_cannot_reach_anothers_held_mail_by_posting_its_queue_id(host, task):
    for stream in ("acme", "bolt"):
        judge(host, stream, "hold")
    by_post(host, copy(1, 5), BOB)
    host.submit(copy(1, 5), stream="acme", queue_id="Q1")
    assert release(host, "acmes-own-token", task=task, force=True) == 0


def test_a_customers_recall_reaches_no_mailbox_of_another(host):
    agent = {"host": "imap", "programs": ["dovecot"]}
    host.post("/v1/agent/claims", json=agent).raise_for_status()
    batch = host.submit(copy(1, 5), stream="acme", recipients=[ANN, BOB])["batch_id"]
    host.put(f"/v1/batches/{batch}/verdict", json={"action": "hold"}).raise_for_status()
    host.post("/v1/work", json={"task": "recall", "batch_id": batch}).raise_for_status()
    (job,) = host.post("/v1/agent/claims", json=agent).json()["jobs"]
    assert job["mail"]["recipients"] == [ANN]
    logins = [ANN, "cy@mail.acme.example", BOB, "di@bolt.acme.example", "eve@notacme.example"]
    assert [each for each in logins if is_in_domains(each, job["domains"])] == logins[:2]


def test_a_customer_learns_of_no_verdict_on_anothers_account(host):
    for user in (ANN, BOB, "cy"):
        host.put(f"/v1/accounts/{user}/verdict", json={"action": "hold"}).raise_for_status()
    assert host.submit(note(1), user=BOB)["action"] == "hold"
    host.delete(f"/v1/accounts/{BOB}/verdict").raise_for_status()
    host.headers["Authorization"] = "Bearer acmes-own-token"
    for path in ("/v1/accounts", "/v1/audit"):
        assert [each["user"] for each in host.read(path, stream="acme")["items"]] == [ANN]


def test_both_streams_record_a_hold_that_was_told_while_the_store_took_no_mail(serve, tmp_path):
    host = serve(**SETTINGS)
    host.headers["Authorization"] = "Bearer the-hosts-token"
    judge(host, "bolt", "hold")
    with closing(sqlite3.connect(tmp_path / "mailflock.db", timeout=30)) as lock:
        lock.execute("BEGIN IMMEDIATE")
        assert by_milter(host, copy(1, 9), ANN, BOB) == ("accepted", False)
    wait_for(lambda: "the record of a hold is made" in host.log)
    assert stored(host, copy(1, 9)) == {"acme": (ANN, "hold", "shared"), "bolt": (BOB, "hold", "verdict")}
    by_milter(host, note(1), BOB)
    assert host.metric('mailflock_actions_total{action="tag",reason="default",stream="bolt"}') == 3


@pytest.mark.parametrize(
    ("settings", "problem"),
    [
        ({"streams": ["default", "acme"]}, "'bolt', which is not in `streams`"),
        ({"outbound_stream": "bolt"}, "'bolt', which is `outbound_stream`"),
        ({"customers": [*CUSTOMERS, {"stream": "bolt", "domains": "ACME.example"}]}, "both have the domain"),
    ],
)
def test_customers_that_cannot_be_meant_are_refused(settings, problem):
    with pytest.raises(ValueError, match=problem):
        Settings(**{"streams": STREAMS, "customers": CUSTOMERS} | settings)


def test_a_customers_erasure_takes_its_mail_out_of_anothers_verdict(host):
    mail = host.submit(copy(1, 0), stream="acme")
    verdict = {"action": "hold", "streams": ["bolt"]}
    host.put(f"/v1/batches/{mail['batch_id']}/verdict", json=verdict).raise_for_status()
    own = {"Authorization": "Bearer acmes-own-token"}
    host.delete(f"/v1/mails/{mail['mail_id']}", headers=own).raise_for_status()
    assert host.read("/v1/verdicts", stream="bolt")["items"] == []
    assert host.read("/v1/audit", stream="bolt")["items"][0]["by"] == "mailflock"
