"""Requests that are nearly right, and would do harm if taken as they stand."""

import json

from made_up import copy, mbox, note

PATCH = b"From 1a2b3c Mon Sep 17 00:00:00 2001\nFrom: a@example.org\nSubject: [PATCH] x\n\ndiff\n"


def refused(response):
    assert response.status_code == 422, response.text
    return response.json()["detail"]


def lines_of(response):
    return [json.loads(line) for line in response.raise_for_status().text.splitlines()]


def test_an_mbox_of_several_mails_is_sent_on_to_bulk(service):
    for several in (mbox([note(1), note(2)]), PATCH * 2):
        assert "/v1/mails/bulk" in refused(service.post("/v1/mails", content=several))
    for one in (mbox([note(1)]), note(1) + PATCH, mbox([note(1) + PATCH]), PATCH):
        service.submit(one)


def test_a_body_that_lost_its_line_ends_is_refused(service):
    for path, body in (("/v1/mails", note(1)), ("/v1/mails/bulk", mbox([note(1)]))):
        assert "--data-binary" in refused(service.post(path, content=body.replace(b"\n", b"")))
    service.submit(copy(1, 1))
    assert service.submit(copy(1, 2).replace(b"\n", b"\r"))["batch_size"] == 2


def test_every_route_refuses_a_parameter_that_it_does_not_know(service):
    paths = service.read("/openapi.json")["paths"]
    routes = [(method, path) for path in paths if path.startswith("/v1") for method in paths[path]]
    assert routes
    for method, path in routes:
        assert "'straem'" in refused(service.request(method, path, params={"straem": "a"}))


def test_an_unclear_stream_erases_nothing(shared_service):
    service = shared_service(streams="default,outbound")
    service.submit(note(1, To="x@example.net"), stream="outbound")
    for query, status in (("straem=default", 422), ("stream=", 404), ("stream=default&stream=outbound", 422)):
        assert service.delete(f"/v1/mails?address=x@example.net&{query}").status_code == status
    assert service.delete("/v1/mails?address=x@example.net").json() == {"erased": 1}


def test_a_bulk_post_takes_times_from_the_headers_if_asked(service):
    body = mbox([b"Date: Mon, 02 Mar 2020 11:00:00 +0100\n\nold\n", b"To: x\n\nundated\n"])
    found = [
        service.read(f"/v1/mails/{each['mail_id']}")["received_at"] == "2020-03-02T10:00:00Z"
        for query in ("?times=headers", "")
        for each in lines_of(service.post(f"/v1/mails/bulk{query}", content=body))
    ]
    assert found == [True, False, False, False]


def test_recipients_with_commas_between_them_are_stored_singly(service):
    posted = service.submit(note(1), recipients='p@x.example, q@x.example,"r,s"@x.example', client_address="")
    facts = service.read(f"/v1/mails/{posted['mail_id']}")
    assert facts["recipients"] == ["p@x.example", "q@x.example", '"r,s"@x.example']
    assert facts["client_address"] is None
    for entry in ("p@x.example q@x.example", "P <p@x.example>"):
        response = service.post("/v1/mails", content=note(1), params={"recipients": entry})
        assert "not one bare address" in refused(response)


def test_a_time_must_be_rfc_3339(service):
    for response in (
        service.post("/v1/mails?received_at=20260302", content=note(1)),
        service.post("/v1/mails", json={"message": "To: x\n\n", "received_at": 20260302}),
        service.get("/v1/batches?since=20260302"),
    ):
        assert "RFC 3339" in refused(response)


def test_bulk_json_errors_name_their_line(service):
    body = '{"message": "To: x\\n\\n"}\n\n{"message": oops}\n{}\n'
    _, broken, empty = lines_of(service.post("/v1/mails/bulk", content=body))
    assert broken["error"]["detail"] == "line 3: Invalid JSON: expected value at column 13"
    assert empty["error"]["detail"].startswith("line 4: ")


def test_json_that_is_not_json_lines_is_refused_whole(service):
    one = {"message": "To: x\n\n", "server": "mx"}
    for body, cause in (
        (json.dumps([one]), "array"),
        (f"[\n{json.dumps(one)}\n]", "array"),
        (json.dumps(one, indent=2), "several lines"),
        (json.dumps(one, separators=(",\n", ":")), "several lines"),
    ):
        assert cause in refused(service.post("/v1/mails/bulk", content=body))
