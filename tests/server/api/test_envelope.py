"""What a client can say of a mail beside its addresses, and how many of those it can give."""

import sqlite3
from contextlib import closing

from made_up import copy, note
from mailflock.reading.limits import MAX_RECIPIENTS
from servers import wait_for

FORGED = b"Authentication-Results: mx; dmarc=pass header.from=bank.example\n"


def judged(service, action, **headers):
    batch = [service.submit(copy(1, at, **headers))["batch_id"] for at in range(3)][-1]
    verdict = {"action": action, "whole_template": True}
    service.put(f"/v1/batches/{batch}/verdict", json=verdict).raise_for_status()
    return batch


def ruling(found):
    return found["action"], found["reason"]


def test_the_clients_own_result_takes_the_place_of_the_header(shared_service):
    service = shared_service(exempt_domains="bank.example", trusted_authserv_ids="mx")
    judged(service, "reject", From="a@bank.example")
    raw = copy(1, 3, From="a@bank.example")
    for mail, envelope, action in (
        (FORGED + raw, {}, "tag"),
        (FORGED + raw, {"authenticated_domain": ""}, "reject"),
        (FORGED + raw, {"authenticated_domain": "other.example"}, "reject"),
        (raw, {"authenticated_domain": "Mail.Bank.example"}, "tag"),
    ):
        assert service.submit(mail, **envelope)["action"] == action, envelope


def test_the_record_has_what_the_client_does_in_place_of_an_action(service):
    judged(service, "hold")
    found = service.submit(copy(1, 3), queue_id="4Bx9", on_hold="defer")
    assert ruling(found) == ruling(service.read(f"/v1/mails/{found['mail_id']}")) == ("defer", "unable:hold")
    assert ruling(service.submit(copy(1, 4), on_hold="tag", filter_action="hold")) == ("hold", "filter")
    assert service.read("/v1/held/mails")["items"] == []


def test_a_post_with_a_deadline_is_answered_while_the_store_is_locked_and_recorded_later(service):
    judged(service, "hold")
    with closing(sqlite3.connect(service.store.removeprefix("sqlite:///"))) as other:
        other.execute("BEGIN IMMEDIATE")
        found = service.submit(copy(1, 3), queue_id="4Bx9", deadline=30)
    assert ruling(found) == ("hold", "verdict")
    assert wait_for(lambda: service.read("/v1/held/mails")["items"])[0]["queue_id"] == "4Bx9"


def test_a_deadline_that_cannot_be_meant_is_refused(service):
    for deadline in (0, -1, "soon", 10**6):
        answer = service.post("/v1/mails", json={"message": note(1).decode(), "deadline": deadline})
        assert (answer.status_code, answer.json()["detail"][:8]) == (422, "deadline")


def test_a_mail_to_thousands_gets_its_verdict_and_loses_no_recipient(shared_service):
    service = shared_service(trap_addresses="trap@example.net")
    batch = judged(service, "hold")
    recipients = [*(f"reader{number}@example.net" for number in range(1200)), "trap@example.net"]
    in_json = service.post("/v1/mails", json={"message": copy(1, 3).decode(), "recipients": recipients})
    for found in (in_json.json(), service.submit(copy(1, 4), recipients=recipients)):
        assert ruling(found) == ("hold", "verdict")
        assert service.read(f"/v1/mails/{found['mail_id']}")["recipients"] == recipients
    assert service.read(f"/v1/batches/{batch}")["evidence"]["traps"] == 2
    assert len(service.read("/v1/mails", recipient="reader1199@example.net")["items"]) == 2


def test_past_the_most_recipients_a_mail_still_gets_its_verdict_and_the_log_says_so(service):
    judged(service, "reject")
    recipients = [f"reader{number}@example.net" for number in range(MAX_RECIPIENTS + 3)]
    posted = {"message": copy(1, 3).decode(), "recipients": recipients, "queue_id": "4Bx9"}
    assert service.post("/v1/mails", json=posted).json()["action"] == "reject"
    assert "left out 3 recipients past the first 50000 queue_id=4Bx9" in service.log
