import base64
import json
import socket

import pytest

from made_up import copy, mbox, note, partition


def answers_to(service, body, **options):
    response = service.post("/v1/mails/bulk", content=body, **options).raise_for_status()
    return [json.loads(line) for line in response.text.splitlines()]


def refusal(response):
    assert response.headers["content-type"] == "application/problem+json"
    assert response.json()["status"] == response.status_code
    return response.status_code, response.json()["detail"]


def test_a_raw_mail_is_taken_as_curl_sends_it(service):
    as_curl = {"Content-Type": "application/x-www-form-urlencoded"}
    first, second = (service.post("/v1/mails", content=copy(1, n), headers=as_curl).json() for n in (1, 2))
    assert first.pop("mail_id") != second["mail_id"]
    assert first == {
        "batch_id": second["batch_id"],
        "batch_size": 1,
        "batch_rate": 0.095,
        "batch_senders": 1,
        "alert_id": None,
        "shared": False,
        "spared": None,
        "new_batch": True,
        "score": None,
        "action": "tag",
        "reason": "default",
    }
    assert (second["batch_size"], second["new_batch"], second["score"] > 0) == (2, False, True)


def test_the_envelope_comes_in_the_query_or_in_json(service):
    envelope = {
        "mail_from": "bounce@example.org",
        "recipients": ["a@example.net", "b@example.net"],
        "client_address": "2001:db8::1",
        "queue_id": "4Bx9",
        "server": "mx1",
        "received_at": "2026-03-02T10:00:00Z",
    }
    raw = copy(1, 1)
    bodies = [{"message": raw.decode()}, {"message_base64": base64.encodebytes(raw).decode()}]
    found = [
        service.submit(raw, **envelope),
        *(service.post("/v1/mails", json=envelope | each).json() for each in bodies),
    ]
    assert [each["batch_size"] for each in found] == [1, 2, 3]
    for each in found:
        facts = service.read(f"/v1/mails/{each['mail_id']}")
        assert {name: facts[name] for name in envelope} == envelope


def test_bad_posts_are_refused_with_the_cause(shared_service):
    service = shared_service(max_mail_bytes="2KB")
    cases = [
        ({"content": b""}, 422, "empty"),
        ({"content": b"just some words"}, 422, "not a mail"),
        ({"content": note(1) * 30}, 413, "limit of 2,048 bytes"),
        ({"content": iter([note(1)] * 30)}, 413, "limit of 2,048 bytes"),
        ({"files": {"mail": note(1)}}, 422, "--data-binary"),
        ({"json": {}}, 422, "either `message` or `message_base64`"),
        ({"json": {"message_base64": "!"}}, 422, "not base64"),
        ({"json": {"message": "To: x\n\n", "rcpt": []}}, 422, "rcpt"),
        ({"json": {"message": "To: x\n\n"}, "params": {"queue_id": "1"}}, 422, "goes in the body"),
        ({"content": b"{", "headers": {"Content-Type": "application/json"}}, 422, "Invalid JSON"),
        ({"content": note(1), "params": {"client_address": "nowhere"}}, 422, "client_address"),
        ({"content": note(1), "params": {"received_at": "2026-03-02T10:00:00"}}, 422, "timezone"),
        ({"content": note(1), "params": {"stream": "other"}}, 404, "no stream 'other'"),
    ]
    for request, status, cause in cases:
        found = refusal(service.post("/v1/mails", **request))
        assert (found[0], cause in found[1]) == (status, True), found
    assert 'mailflock_window_mails{stream="default"} 0.0' in service.get("/metrics").text


def test_an_oversized_mail_is_refused_before_it_is_sent(service):
    with socket.create_connection(("127.0.0.1", service.port), timeout=30) as link:
        link.sendall(b"POST /v1/mails HTTP/1.1\r\nHost: localhost\r\nContent-Length: 52428801\r\n\r\n")
        assert link.recv(100).startswith(b"HTTP/1.1 413")


def test_broken_mail_still_gets_a_batch(service):
    for raw in (
        b"Subject: no body\n",
        b"Subject: \xff\xfe\x00\nMessage-ID: <\xff>\nFrom: \xed\xa0\x80@x\n\n\x00",
        b"Content-Type: multipart/mixed; boundary=b\n\n--b\nContent-Type: image/gif\n\nGIF89a",
        b"Content-Type: text/html; charset=martian\nContent-Transfer-Encoding: base64\n\n!!!",
    ):
        assert service.read(f"/v1/batches/{service.submit(raw)['batch_id']}")["size"] == 1


@pytest.mark.parametrize(
    "body_of",
    [mbox, lambda mails: "\r\n\r\n".join(json.dumps({"message": raw.decode()}) for raw in mails)],
    ids=["mbox", "json lines"],
)
def test_a_bulk_post_answers_each_mail_in_order_and_a_bad_one_stops_nothing(shared_service, body_of):
    mails = [copy(1, 1), b"\nno mail", note(1), note(2) * 30, *(copy(1, n) for n in range(2, 70))]
    found = answers_to(shared_service(max_mail_bytes="2KB"), body_of(mails))
    assert [found.pop(3)["error"]["status"], found.pop(1)["error"]["status"]] == [413, 422]
    assert partition(each["batch_id"] for each in found) == [0, 1, *[0] * 68]


def test_a_retried_bulk_post_counts_once(service):
    body = mbox([copy(1, 1)] * 3)
    first, again = (answers_to(service, body, headers={"Idempotency-Key": "import 1"}) for _ in range(2))
    assert [each["mail_id"] for each in again] == [each["mail_id"] for each in first]
    assert again[-1]["batch_size"] == 3


def test_a_bulk_body_of_another_kind_or_past_the_limit_is_refused(serve):
    service = serve(max_bulk_bytes="2KB")
    for body, status, cause in (
        (b"", 422, "empty"),
        (note(1), 422, "neither"),
        (mbox([note(1)] * 30), 413, "max_bulk"),
    ):
        found = refusal(service.post("/v1/mails/bulk", content=body))
        assert (found[0], cause in found[1]) == (status, True), found


def test_recipients_with_commas_are_limited_one_by_one(service):
    recipients = [f"user{number}@example.org" for number in range(200)]
    mail_id = service.submit(copy(1, 1), recipients=",".join(recipients))["mail_id"]
    assert service.read(f"/v1/mails/{mail_id}")["recipients"] == recipients
    assert service.post("/v1/mails", content=copy(1, 1), params={"recipients": "x" * 321}).status_code == 422
