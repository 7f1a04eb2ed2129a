"""Alerts and verdicts on accounts, and one verdict in several streams."""

from datetime import UTC, datetime, timedelta

import pytest

from made_up import CALL, copy, note, notice
from mailflock.features.alerts.alerts import ALERTS
from mailflock.reading.envelope import Envelope
from servers import run

SETTINGS = """
streams = ["default", "outbound", "other"]
outbound_stream = "outbound"
admin_token = "for-everything"
tokens = [{token = "for-outbound", role = "admin", streams = ["outbound"]}]
"""
LIMITED = {"Authorization": "Bearer for-outbound"}


def send(detector, raws, user="a", each=10, days_ago=0):
    """Returns the numbers of the mails that raise an alert."""
    envelope = Envelope(user=user, recipients=tuple(f"to{at}@far.example" for at in range(each)))
    then = datetime.now(UTC) - timedelta(days=days_ago)
    return [at for at, raw in enumerate(raws, 1) if detector.submit(raw, envelope, received_at=then).alert_id]


def notes(start, count):
    return map(note, range(start, start + count))


def test_an_account_that_sends_many_different_mails_raises_one_alert(open_detector):
    detector = open_detector()
    assert send(detector, notes(0, 200)) == [50]
    ((_, alert),) = ALERTS.scan(detector.stream("default"))
    assert (alert.kind, alert.user, alert.recipients) == ("account", "a", 500)


def test_an_account_is_measured_against_its_usual_volume(open_detector):
    detector = open_detector()
    assert send(detector, notes(0, 4), each=100, days_ago=7) == []
    assert send(detector, notes(10, 30), each=100) == [12]


def test_one_batch_raises_one_alert_and_not_two(open_detector):
    assert send(open_detector(), (copy(1, number) for number in range(70))) == [20]


def test_a_sender_is_not_lost_among_hundreds(open_detector):
    detector, alerts = open_detector(), []
    for number in range(300):
        send(detector, [copy(1, number)], f"user{number}", each=20)
        alerts += send(detector, [copy(1, -number)], each=1)
    assert alerts == [1]


@pytest.fixture(scope="module")
def settings_file(tmp_path_factory):
    (file := tmp_path_factory.mktemp("streams") / "settings.toml").write_text(SETTINGS)
    return file


@pytest.fixture
def service(shared_service, store_kind, settings_file):
    service = shared_service(store_kind, config=settings_file)
    service.headers["Authorization"] = "Bearer for-everything"
    return service


def command(service, *arguments):
    return run(*arguments, url=service.base_url, admin_token="for-everything").stdout


def test_a_verdict_on_an_account_holds_all_its_mail_until_it_is_lifted(service):
    def actions():
        mails = [("default", "A/b@example.org"), ("outbound", "a/b@example.org"), ("default", "c")]
        return [
            service.submit(note(1), stream=name, user=user, queue_id="Q1")["action"] for name, user in mails
        ]

    command(service, "account", "set", "a/B@example.org", "hold", "--note", "hijacked")
    assert actions() == ["hold", "hold", "tag"]
    assert "hijacked" in command(service, "account", "list")
    assert command(service, "held-mail", "--account", "a/b@example.org").count("Q1") == 2
    assert service.get("/v1/accounts", headers=LIMITED).json()["items"][0]["streams"] == ["outbound"]
    command(service, "account", "lift", "a/b@example.org")
    assert actions() == ["tag"] * 3
    assert "hold -> none" in command(service, "audit")
    assert service.delete("/v1/accounts/c/verdict").status_code == 404


@pytest.mark.parametrize("sent_before", [0, 40])
def test_one_verdict_covers_chosen_streams_until_it_is_lifted(service, sent_before):
    def actions(number):
        return [
            service.submit(copy(1, number), stream=name)["action"]
            for name in ("default", "outbound", "other")
        ]

    batch = [service.submit(copy(1, number)) for number in range(3)][-1]["batch_id"]
    for number in range(sent_before):
        service.submit(copy(1, 100 + number, X_Mailer="Webmail", Reply_To="x@example.com"), stream="outbound")
    assert "default, outbound" in command(service, "verdict", "set", batch, "hold", "--streams", "outbound")
    assert service.read("/v1/verdicts", stream="outbound")["items"][0]["size"] == sent_before
    hijacked = copy(1, 99, X_Mailer="Webmail", Reply_To="x@example.com")
    assert (actions(3), service.submit(hijacked, stream="outbound")["action"]) == (
        ["hold", "hold", "tag"],
        "hold",
    )
    command(service, "verdict", "set", batch, "reject")
    assert actions(4) == ["reject", "reject", "tag"]
    command(service, "verdict", "lift", batch)
    assert actions(5) == ["tag"] * 3
    command(service, "verdict", "undo", batch)
    assert actions(6) == ["reject", "reject", "tag"]
    command(service, "verdict", "set", batch, "reject", "--streams", "")
    assert actions(7) == ["reject", "tag", "tag"]


def test_a_limited_token_neither_sets_nor_sees_a_verdict_beyond_its_streams(service):
    batch = [service.submit(copy(1, number)) for number in range(3)][-1]["batch_id"]
    service.put(f"/v1/batches/{batch}/verdict", json={"action": "hold", "streams": ["outbound"]})
    own = f"/v1/batches/{batch.replace('default', 'outbound')}"
    seen = "".join(service.get(own + each, headers=LIMITED).text for each in ("", "/verdict", "/incident"))
    assert ("default" in seen, service.read(f"/v1/batches/{batch}")["subject"] in seen) == (False, False)
    wider = service.put(f"{own}/verdict", json={"action": "reject", "streams": ["other"]}, headers=LIMITED)
    assert (wider.status_code, service.delete(f"{own}/verdict", headers=LIMITED).status_code) == (403, 204)
    assert service.read(f"/v1/batches/{batch}/verdict")["streams"] == ["default"]


def test_a_verdict_from_elsewhere_leaves_one_that_a_person_gave_in_that_stream(service):
    theirs = [service.submit(copy(1, number), stream="outbound") for number in range(3)][-1]["batch_id"]
    service.put(f"/v1/batches/{theirs}/verdict", json={"action": "allow"}, headers=LIMITED)
    ours = [service.submit(copy(1, number)) for number in range(3, 6)][-1]["batch_id"]
    given = service.put(
        f"/v1/batches/{ours}/verdict", json={"action": "reject", "streams": ["outbound", "other"]}
    )
    assert (given.json()["streams"], service.submit(copy(1, 9), stream="outbound")["action"]) == (
        ["default", "other"],
        "allow",
    )
    assert [each["stream"] for each in service.read(f"/v1/batches/{ours}/incident")["related"]] == ["other"]


def test_a_note_stays_in_the_stream_that_it_is_about(service):
    batch = [service.submit(copy(1, number), user="a") for number in range(3)][-1]["batch_id"]
    noted = {"action": "hold", "note": "ticket 4711"}
    service.put(f"/v1/batches/{batch}/verdict", json=noted | {"streams": ["outbound"]})
    service.delete(f"/v1/batches/{batch}/verdict", params={"note": noted["note"]})
    service.post(f"/v1/batches/{batch}/verdict/undo", params={"note": noted["note"]})
    service.put("/v1/accounts/a/verdict", json=noted)
    service.submit(note(1), user="b", stream="other")
    service.put("/v1/accounts/b/verdict", json=noted)
    lists = ("/v1/audit", "/v1/verdicts", "/v1/accounts")
    theirs = [service.get(each, params={"stream": "outbound"}, headers=LIMITED).text for each in lists]
    assert [("hold" in each, "4711" in each) for each in theirs] == [(True, False)] * 3
    assert all("4711" in service.get(each).text for each in lists)
    assert [(each["note"], len(each["streams"])) for each in service.read("/v1/accounts")["items"]] == [
        ("ticket 4711", 3)
    ] * 2


def test_an_alert_that_was_dealt_with_stays_closed_when_the_verdict_is_lifted(service):
    def are_open():
        return [each["open"] for each in service.read("/v1/alerts")["items"]]

    crowd = [f"to{at}@far.example" for at in range(100)]
    for number in range(2):
        service.submit(copy(1, number), user="a", recipients=crowd)
    for number in range(2):
        sent = service.submit(
            copy(2, number), stream="outbound", client_address="192.0.2.1", recipients=crowd
        )
    assert are_open() == [True, True]
    for path in ("/v1/accounts/a/verdict", f"/v1/batches/{sent['batch_id']}/verdict"):
        service.put(path, json={"action": "hold"})
        service.delete(path).raise_for_status()
    assert are_open() == [False, False]


def in_both(service, raw):
    return [service.submit(raw, stream=name)["action"] for name in ("default", "outbound")]


def test_a_split_frees_its_mail_in_each_stream_of_the_verdict_until_it_is_merged_back(service):
    mails = [service.submit(notice(number, CALL * (number < 3))) for number in range(6)]
    batch = mails[0]["batch_id"]
    service.put(f"/v1/batches/{batch}/verdict", json={"action": "hold", "streams": ["outbound"]})
    assert in_both(service, notice(6)) == ["hold", "hold"]
    honest = {"mail_ids": [each["mail_id"] for each in mails[3:]], "with_like": True}
    made = service.post(f"/v1/batches/{batch}/split", json=honest).json()["batch_id"]
    assert in_both(service, notice(7)) + in_both(service, notice(8, CALL)) == ["tag", "tag", "hold", "hold"]
    service.post(f"/v1/batches/{made}/merge", json={"into": batch}).raise_for_status()
    here, there = in_both(service, notice(9))
    assert here == there


@pytest.mark.parametrize("held", [0, 1])
def test_a_merge_reaches_each_stream_of_the_verdict_and_no_undo_frees_its_spam(service, held):
    source, target = batches = [service.submit(copy(template, 0))["batch_id"] for template in (1, 2)]
    service.put(f"/v1/batches/{batches[held]}/verdict", json={"action": "hold", "streams": ["outbound"]})
    service.post(f"/v1/batches/{source}/merge", json={"into": target}).raise_for_status()
    for each in (target, batches[held].replace("default", "outbound")):
        assert "merge" in service.post(f"/v1/batches/{each}/verdict/undo").json()["detail"]
    assert in_both(service, copy(1, 1)) + in_both(service, copy(2, 1)) == ["hold"] * 4
    service.delete(f"/v1/batches/{target}/verdict")
    assert in_both(service, copy(1, 2)) + in_both(service, copy(2, 2)) == ["tag"] * 4


def test_undo_takes_back_one_request_in_the_streams_that_it_changed(service):
    path = f"/v1/batches/{service.submit(copy(1, 0))['batch_id']}/verdict"
    service.put(path, json={"action": "hold", "streams": ["outbound"]})
    service.put(path, json={"action": "reject", "streams": []})
    service.post(f"{path}/undo")
    assert in_both(service, copy(1, 1)) == ["hold", "hold"]
