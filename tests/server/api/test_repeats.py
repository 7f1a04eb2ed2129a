"""A change that names the state that it saw is made once, and never on top of someone else's."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from made_up import copy


@pytest.fixture
def service(shared_service, store_kind):
    return shared_service(store_kind, workers=2, store_timeout=20)


def batch_of(service, template):
    answers = [service.submit(copy(template, number)) for number in range(4)]
    return f"/v1/batches/{answers[0]['batch_id']}", answers


def events(service):
    return [each["event"] for each in service.read("/v1/audit")["items"]][::-1]


def test_each_change_is_made_once_however_often_and_fast_it_is_asked_for(service):
    (one, mails), (other, others) = batch_of(service, 1), batch_of(service, 2)
    for method, path, body, involved in (
        ("PUT", f"{one}/verdict", {"action": "hold"}, [one]),
        ("DELETE", f"{one}/verdict", None, [one]),
        ("POST", f"{one}/verdict/undo", None, [one]),
        ("POST", f"{one}/confirm", None, [one]),
        ("POST", f"{one}/split", {"mail_ids": [mails[0]["mail_id"]]}, [one]),
        ("POST", f"{other}/merge", {"into": mails[0]["batch_id"]}, [one, other]),
        ("PUT", "/v1/accounts/a/verdict", {"action": "hold"}, []),
    ):
        seen = ",".join(service.read(each)["state"] for each in involved) or "none"
        request = service.build_request(method, path, json=body, params={"seen": seen})
        with ThreadPoolExecutor(4) as pool:
            answers = [*pool.map(service.send, [request] * 4), service.send(request)]
        assert {each.is_success for each in answers} == {True}, (path, [each.text for each in answers])
    assert events(service) == ["set", "lifted", "undone", "confirmed", "split", "merged", "set"]
    assert service.read(f"/v1/mails/{others[0]['mail_id']}")["batch_id"] == mails[0]["batch_id"]


def test_a_stale_change_is_refused_with_what_has_changed(service):
    (one, _), (other, others) = batch_of(service, 1), batch_of(service, 2)
    seen = {"seen": service.read(one)["state"]}
    service.put(f"{one}/verdict", json={"action": "hold", "note": "mine"})
    refused = service.delete(f"{one}/verdict", params=seen)
    assert (refused.status_code, "from none to hold (mine)" in refused.text) == (409, True)

    seen = {"seen": service.read(one)["state"]}
    service.put(f"{other}/verdict", json={"action": "allow"})
    service.post(f"{one}/merge", json={"into": others[0]["batch_id"]})
    refused = service.put(f"{one}/verdict", json={"action": "reject"}, params=seen)
    assert (refused.status_code, "merged" in refused.text) == (409, True)
    assert service.read(other)["verdict"]["action"] == "allow"
    trail = service.read("/v1/audit", batch_id=others[0]["batch_id"])["items"]
    assert "mine" in [each["note"] for each in trail]


def test_setting_a_verdict_again_keeps_its_note_and_expiry_unless_they_are_given(service):
    one, _ = batch_of(service, 1)
    first = service.put(f"{one}/verdict", json={"action": "hold", "note": "scam", "expires_in": "1d"}).json()
    again = service.put(f"{one}/verdict", json={"action": "hold"}).json()
    assert (again["note"], again["expires_at"]) == ("scam", first["expires_at"])
    assert (
        service.put(f"{one}/verdict", json={"action": "hold", "expires_in": None}).json()["expires_at"]
        is None
    )
