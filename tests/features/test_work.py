"""Orders, and the work that they become. The tests claim and report it by the API, as an agent does."""

import time
from contextlib import closing

import pytest
from msgspec.structs import replace

from made_up import copy, note
from mailflock.detector import Detector
from mailflock.engine.ids import stored_id
from mailflock.features.alerts.alerts import standing_alerts
from mailflock.features.incidents import unattended
from mailflock.features.incidents.work import WORK
from mailflock.settings import Settings
from servers import run, wait_for

TOKENS = {f"{role}_token": f"token-of-{role}" for role in ("admin", "agent", "helpdesk")}
RULE = '[{name = "reported", action = "hold", min_spam_reports = 2, verdict_for = "1d", recall = true}]'
DAY = 86400


@pytest.fixture
def service(shared_service):
    service = shared_service(rules=RULE, **TOKENS)
    service.headers["Authorization"] = "Bearer token-of-admin"
    return service


class Host:
    def __init__(self, service, name, server=None, programs=("postfix", "dovecot")):
        self.service, self.name = service, name
        self.facts = {"host": name, "programs": programs, "server": server or name}
        self.claim()

    def ask(self, path, **body):
        answer = self.service.post(path, json=body, headers={"Authorization": "Bearer token-of-agent"})
        return answer.raise_for_status().json()

    def claim(self):
        return self.ask("/v1/agent/claims", **self.facts)["jobs"]

    def report(self, job, event, **more):
        """Says whether the order still stands."""
        reports = [{"work_id": job["work_id"], "event": event, **more}]
        return bool(self.ask("/v1/agent/reports", host=self.name, reports=reports)["work_ids"])

    def move(self, job, event="begun"):
        place = {"user": "ann", "guid": job["mail_id"], "mailbox": "INBOX", "junk": "Junk"}
        return self.report(job, event, moving={"mail_id": job["mail_id"], **place})


def campaign(service, held=0, server="mx1", **verdict):
    """Delivers three mails, gives the verdict, and has some more held."""
    batch = [service.submit(copy(1, each), recipients="ann@example.org") for each in range(3)][-1]["batch_id"]
    service.put(f"/v1/batches/{batch}/verdict", json={"action": "hold", **verdict}).raise_for_status()
    for number in range(held):
        assert service.submit(copy(1, 3 + number), queue_id=f"Q{number}", server=server)["action"] == "hold"
    return batch


def order(service, task, batch, **more):
    return service.post("/v1/work", json={"task": task, "batch_id": batch, **more}).raise_for_status().json()


def still_held(service):
    return [each["queue_id"] for each in service.read("/v1/held/mails")["items"]]


def done(service):
    return [(each["event"], each["mails"]) for each in service.read("/v1/audit")["items"] if each["mails"]]


def later(service, days=0, **settings):
    """Does a worker's chores as of a later time, and returns the alerts that are then open."""
    with closing(Detector(Settings(store=service.store, **settings))) as detector:
        stream = detector.stream("default")
        list(unattended.end_old_mail(stream, detector.model, detector.settings, stream.now + days * DAY))
        unattended.raise_troubles(stream, detector.settings, stream.now + days * DAY)
        return [each.alert.detail for each in standing_alerts([stream], 10, None).items if each.is_open]


def test_work_goes_to_its_own_host_until_its_end_is_reported_and_counts_once(service):
    own, other, batch = Host(service, "mx1"), Host(service, "mx2"), campaign(service, held=1)
    assert order(service, "release", batch)["staying"] == {"the batch's verdict still reaches it": 1}
    assert (order(service, "release", batch, force=True)["mails"], other.claim()) == (1, [])
    (job,) = own.claim()
    assert (own.claim(), other.report(job, "done"), still_held(service)) == ([job], False, ["Q0"])
    assert [own.report(job, event) for event in ("begun", "done", "done", "begun")] == [
        True,
        True,
        False,
        False,
    ]
    assert (own.claim(), still_held(service), done(service)) == ([], [], [("released", 1)])
    (work,) = service.read("/v1/work", batch_id=batch)["items"]
    assert (work["host"], work["state"], work["next_try"]) == ("mx1", "done", None)


def test_a_later_order_stops_an_earlier_one_unless_that_has_begun(service):
    host, batch = Host(service, "mx1"), campaign(service, held=1)
    order(service, "delete", batch)
    (deletion,) = host.claim()
    order(service, "release", batch, force=True)
    (release,) = host.claim()
    assert (host.report(deletion, "begun"), host.report(release, "begun")) == (False, True)
    assert order(service, "delete", batch)["staying"] == {"another order for it is being carried out": 1}
    order(service, "release", batch, force=True)
    assert [(each["task"], each["is_begun"]) for each in host.claim()] == [("release", True)]


@pytest.mark.parametrize(("server", "left"), [("mail", []), ("unknown", ["Q0"])])
def test_a_mail_is_gone_only_when_all_hosts_of_its_own_server_say_so(service, server, left):
    hosts, batch = [Host(service, each, "mail") for each in ("a", "b")], campaign(service, 1, server)
    order(service, "delete", batch)
    for host in hosts:
        assert still_held(service) == ["Q0"]
        host.report(*host.claim(), "gone")
    assert (still_held(service), done(service)) == (left, [])


def test_no_work_is_made_without_an_agent_or_for_a_queue_id_that_is_none(service):
    batch = campaign(service, held=1)
    assert order(service, "delete", batch)["staying"] == {"no agent runs on its mail server": 1}
    assert "no agent runs" in service.post("/v1/work", json={"task": "recall", "batch_id": batch}).text
    host = Host(service, "mx1")
    for number, queue_id in enumerate(("ALL", "../x", "*")):
        service.submit(copy(1, 10 + number), queue_id=queue_id, server="mx1")
    assert order(service, "delete", batch)["staying"] == {"its queue id is not one of Postfix's": 3}
    assert [each["held"]["queue_id"] for each in host.claim()] == ["Q0"]


def test_a_split_takes_the_work_on_a_mail_along(service):
    host, batch = Host(service, "mx1"), campaign(service, held=1)
    order(service, "delete", batch)
    (before,) = host.claim()
    service.post(f"/v1/batches/{batch}/split", json={"mail_ids": [before["mail_id"]]}).raise_for_status()
    assert (host.report(before, "begun"), host.report(*host.claim(), "done")) == (False, True)
    assert still_held(service) == []


def test_a_verdict_recalls_only_if_asked_and_leaves_what_was_released_or_taken_back(service):
    host, batch = Host(service, "mx1"), campaign(service, held=1)
    with closing(Detector(Settings(store=service.store))) as detector:
        stream = detector.stream("default")
        assert list(unattended.order_recalls(stream, detector.model, detector.settings)) == []
    order(service, "release", batch, force=True)
    host.report(*host.claim(), "done")
    assert "recall" in run("verdict", "set", batch, "hold", "--recall", port=service.port, **TOKENS).stdout
    jobs = wait_for(host.claim)
    assert [each["task"] for each in jobs] == ["recall"] * 3
    for job in jobs:
        assert (host.move(job), host.move(job), host.report(job, "done")) == (True, True, True)
    assert done(service)[:3] == [("recalled", 1)] * 3

    # A mail that the mail server delivered for want of an answer is recalled alone.
    late = {"message": copy(1, 9).decode(), "recipients": ["bob@example.org"]}
    assert [host.ask("/v1/agent/delivered", **late)["changed"] for _ in range(2)] == [1, 0]
    assert [each["mail"]["recipients"] for each in wait_for(host.claim)] == [["bob@example.org"]]

    said = run("verdict", "lift", batch, port=service.port, **TOKENS).stdout
    assert (
        f"3 copies are still in Junk. To move them back: mailflock recall {batch}" in said,
        host.claim(),
    ) == (True, [])


def test_an_undo_stops_a_recall_that_is_under_way_and_moves_back_what_it_has_moved(service):
    host, batch = Host(service, "mx1"), campaign(service)
    order(service, "recall", batch)
    first, second, _ = host.claim()
    assert host.move(first)
    order(service, "restore", batch, force=True)
    assert (host.move(second), host.report(first, "done")) == (False, False)
    (job,) = host.claim()
    assert (job["task"], [each["guid"] for each in job["copies"]]) == ("restore", [first["mail_id"]])
    host.move(job, "restored")
    assert done(service) == [("restored", 1), ("recalled", 1)]


def test_a_mail_that_may_still_be_on_its_way_is_looked_for_again(service):
    host, batch = Host(service, "mx1"), campaign(service)
    order(service, "recall", batch)
    for job, event in zip(host.claim(), ("not_found", "gone", "done"), strict=True):
        host.report(job, event)
    listed = service.read("/v1/work", batch_id=batch)["items"]
    assert [each["state"] for each in listed if each["next_try"]] == ["not_found"]


def test_the_console_deletes_only_with_a_tick_and_says_what_a_release_leaves(service):
    host, batch = Host(service, "mx1"), campaign(service, held=1)
    service.sign_in("token-of-admin")

    def press(**form):
        origin = {"Origin": f"http://127.0.0.1:{service.port}"}
        return service.post(f"/batches/{batch}/work", data=form, headers=origin, follow_redirects=True).text

    assert "Left where they were: 1" in press(task="release")
    assert ("gone for good" in press(task="delete"), host.claim()) == (True, [])
    assert "Waiting to delete it on" in press(task="delete", sure="true")
    assert [each["task"] for each in host.claim()] == ["delete"]


def test_reports_set_off_a_rule_that_recalls_although_no_further_mail_comes(service):
    mails = [service.submit(copy(1, each), recipients=f"user{each}@example.org") for each in range(4)]
    for at, mail in enumerate(mails[:2]):
        service.post(f"/v1/mails/{mail['mail_id']}/reports", json={"kind": "spam", "reporter": f"user{at}"})
    (alert,) = wait_for(lambda: service.read("/v1/alerts")["items"])
    assert (alert["rule"], "4 mails: 2 reported" in alert["detail"]) == ("reported", True)
    assert any("no agent runs on Dovecot's host" in each for each in later(service, 0.1))
    host = Host(service, "imap", programs=["dovecot"])
    assert {each["mail_id"] for each in wait_for(host.claim)} == {each["mail_id"] for each in mails}


@pytest.mark.parametrize("action", ['action = "tag", verdict_for = "1d"', 'action = "hold"'])
def test_a_rule_cannot_recall_without_a_verdict_that_holds_back(action):
    with pytest.raises(ValueError, match="`recall` needs `verdict_for`"):
        Settings(rules=f'[{{name = "x", min_size = 9, recall = true, {action}}}]')


def test_old_held_mail_raises_one_alert_and_nothing_is_deleted_until_the_site_chooses(service):
    host, _ = Host(service, "mx1"), campaign(service, held=2)
    patient = {"agent_patience": "30d"}
    assert later(service, 4, **patient) == []
    (alert,) = later(service, 6, **patient)
    assert ("2 mails are past hold_time" in alert, later(service, 7, **patient), host.claim()) == (
        True,
        [alert],
        [],
    )
    for task in ("release", "delete"):
        later(service, 4, after_hold_time=task, **patient)
    assert host.claim() == []
    later(service, 6, after_hold_time="delete", **patient)
    jobs = host.claim()
    later(service, 6, after_hold_time="delete", **patient)
    assert [(each["task"], host.report(each, "done")) for each in jobs] == [("delete", True)] * 2
    assert (later(service, 6, **patient), service.read("/v1/audit")["items"][0]["by"]) == ([], "mailflock")


def test_an_agent_that_is_missing_or_keeps_failing_is_shown_and_raises_an_alert_until_it_is_well(service):
    host, batch = Host(service, "mx1"), campaign(service, held=1)
    assert later(service) == []
    assert later(service, 1) == ["The agent on mx1 is missing or stuck: it has stopped asking for work."]
    assert later(service) == []

    order(service, "delete", batch)
    host.report(*host.claim(), "failed", detail="postsuper: fatal: for ann@example.org")
    assert host.claim() == []
    assert "failing: postsuper: fatal" in run("agents", port=service.port, **TOKENS).stdout
    with closing(Detector(Settings(store=service.store))) as detector:
        stream = detector.stream("default")
        ((key, work),) = WORK.scan(stream)
        assert (work.due > time.time(), key.startswith(stored_id(batch))) == (True, True)
        stream.transact(lambda tx: WORK.put(tx, key, replace(work, time=work.time - 600)))
    assert later(service) == ["The agent on mx1 keeps failing to delete mail: see `mailflock agents`."]
    service.request("DELETE", "/v1/mails", params={"address": "ann@example.org"}).raise_for_status()
    assert "ann@" not in service.get("/v1/agents").text

    assert "No agent" in run("agents", "--forget", "mx1", port=service.port, **TOKENS).stderr
    assert (later(service, 1), service.read("/v1/work", batch_id=batch)["items"][0]["state"]) == (
        [],
        "dropped",
    )


def test_the_help_desk_releases_one_mail_once_and_can_delete_none(service):
    host, batch = Host(service, "mx1"), campaign(service, held=2)
    path = f"/v1/held/mails/{service.read('/v1/held/mails')['items'][0]['held_id']}/release"
    service.headers["Authorization"] = "Bearer token-of-helpdesk"
    assert service.post("/v1/work", json={"task": "delete", "batch_id": batch}).status_code == 403
    assert [service.post(path).json()["mails"] for _ in range(2)] == [1, 1]
    host.report(*host.claim(), "done")
    assert (service.post(path).status_code, still_held(service)) == (404, ["Q1"])


def test_a_batch_keeps_its_card_and_its_held_mail_however_much_of_it_is_settled(service):
    batch = campaign(service, held=53)
    ids = [each["held_id"] for each in service.read("/v1/held/mails")["items"]]
    service.post("/v1/held/outcomes", json={"held_ids": ids, "outcome": "deleted"}).raise_for_status()
    assert still_held(service) == ["Q50", "Q51", "Q52"]
    page = service.read("/v1/held/mails", batch_id=batch, limit=2)
    rest = service.read("/v1/held/mails", batch_id=batch, limit=2, cursor=page["next_cursor"])
    assert ([each["queue_id"] for each in rest["items"]], rest["next_cursor"]) == (["Q52"], None)
    service.sign_in("token-of-admin")
    page = service.get("/held", params={"batch": batch}).text
    assert ("Release or delete" in page, "3 mails held" in page) == (True, True)


def test_who_got_it_is_paged_by_recipient(service):
    lists = [
        [f"user{mail}-{each}@example.org" for each in range(size)] for mail, size in enumerate((1, 5000, 3))
    ]
    for number, recipients in enumerate(lists):
        mail = {"message": copy(1, number).decode(), "recipients": recipients}
        batch = service.post("/v1/mails", json=mail).json()["batch_id"]
    pages = [service.read(f"/v1/batches/{batch}/recipients", limit=1000)]
    while cursor := pages[-1]["next_cursor"]:
        pages.append(service.read(f"/v1/batches/{batch}/recipients", limit=1000, cursor=cursor))
    assert [len(each["items"]) for each in pages] == [1000] * 5 + [4]
    assert [each["recipient"] for page in pages for each in page["items"]] == [
        *lists[0],
        *lists[1],
        *lists[2],
    ]
    service.sign_in("token-of-admin")
    assert service.get(f"/batches/{batch}/recipients").text.count("<bdi>user") == 50


@pytest.mark.parametrize("leaving", [0, 5])
def test_the_numbers_of_an_incident_report_agree_also_after_mail_has_left_the_window(shared_service, leaving):
    service = shared_service(window_size=10, **TOKENS)
    service.headers["Authorization"] = "Bearer token-of-admin"
    host, batch = Host(service, "mx1"), campaign(service, held=4)
    order(service, "recall", batch)
    for job in host.claim():
        if job["mail"]["message_id"].startswith("1.0@"):
            host.move(job)
    for held, outcome in zip(service.read("/v1/held/mails")["items"], ("released", "deleted"), strict=False):
        service.post("/v1/held/outcomes", json={"held_ids": [held["held_id"]], "outcome": outcome})
    for number in range(3 + leaving):
        service.submit(note(number))
    report = service.read(f"/v1/batches/{batch}/incident")
    names = ("counted", "delivered", "released", "recalled", "held", "deleted", "refused")
    assert [report[name] for name in names] == ([5, 2] if leaving else [7, 4]) + [1, 1, 2, 1, 0]
    said = run("incident", batch, port=service.port, **TOKENS).stdout
    assert f"{report['counted']} mails: {report['delivered']} delivered, 2 held, 1 deleted, 0 refused" in said
    assert ("Not counted: 2 more" in said) == bool(leaving)
