"""Verdicts, rules and alerts, as a real Postfix carries them out."""

import pytest

from made_up import copy, note
from milter import smtp
from milter.smtp import Client, batch_header, deliver, delivered, offer, on_hold, queued
from servers import wait_for


def give(service, batch, action):
    service.put(f"/v1/batches/{batch}/verdict", json={"action": action}).raise_for_status()


def batch_with(action, template, postfix, service):
    batch = batch_header(deliver(postfix, copy(template, 1)))["batch"]
    give(service, batch, action)
    return batch


@pytest.mark.parametrize("action", ["allow", "tag"])
def test_allow_and_tag_deliver_and_say_so_in_the_header(postfix, service, action):
    batch = batch_with(action, action, postfix, service)
    header = batch_header(deliver(postfix, copy(action, 2)))
    assert (header["batch"], header["action"], header["reason"]) == (batch, action, "verdict")


def test_reject_refuses_the_members_and_no_other_mail_on_the_connection(postfix, service):
    batch = batch_with("reject", "reject", postfix, service)
    with Client() as client:
        assert client.offer(copy("reject", 2)) == f"550 5.7.1 Refused as part of batch {batch}"
        assert batch_header(delivered(postfix, queued(client.offer(note("innocent")))))["action"] == "tag"
    # Each connection may reach another worker.
    assert {offer(copy("reject", number))[:3] for number in range(3, 13)} == {"550"}


def test_a_deferred_mail_counts_once_and_is_delivered_when_the_verdict_is_lifted(postfix, service):
    batch = batch_with("defer", "defer", postfix, service)
    assert [offer(copy("defer", 2))[:9] for _ in range(3)] == ["451 4.7.1"] * 3
    service.delete(f"/v1/batches/{batch}/verdict").raise_for_status()
    queue_id = queued(offer(copy("defer", 2), ADDR="192.0.2.99"))
    assert batch_header(delivered(postfix, queue_id))["size"] == "2"
    assert queue_id in service.get(f"/v1/batches/{batch}/queue-ids").text.split()


def test_held_mail_waits_in_the_hold_queue_until_postsuper_releases_it(postfix, service):
    batch = batch_with("hold", "hold", postfix, service)
    with Client() as client:
        held = {queued(client.offer(copy("hold", number, X_Mailflock_Batch="forged"))) for number in (2, 3)}
        delivered(postfix, queued(client.offer(note("not held"))))
    listed = "".join(
        f"{each['queue_id']}\n" for each in service.read("/v1/held/mails", batch_id=batch)["items"]
    )
    assert on_hold(postfix) == held == set(listed.split())
    postfix.run("postsuper", "-H", "-", stdin=listed)
    postfix.run("postqueue", "-f")
    assert [batch_header(delivered(postfix, each))["action"] for each in held] == ["hold", "hold"]


def test_members_that_were_already_accepted_can_be_held_and_deleted(postfix, service):
    batch = batch_header(deliver(postfix, copy("waiting", 1)))["batch"]
    waiting = queued(offer(copy("waiting", 2), recipients=[f"b@{smtp.UNREACHABLE}"]))
    wait_for(lambda: list(postfix.folder.glob(f"queue/deferred/*/{waiting}")))
    listed = service.get(f"/v1/batches/{batch}/queue-ids").text
    postfix.run("postsuper", "-h", "-", stdin=listed)
    assert waiting in on_hold(postfix)
    postfix.run("postsuper", "-d", "-", stdin=listed)
    assert waiting not in postfix.run("postqueue", "-j")


def test_a_rule_defers_a_burst_from_many_clients_also_with_an_empty_sender(postfix, service):
    replies = [offer(copy("burst", number), ADDR=f"198.51.100.{number}")[:3] for number in range(1, 6)]
    assert replies == ["250", "250", "250", "451", "451"]
    assert offer(copy("burst", 6), sender="", ADDR="198.51.100.6")[:3] == "451"


def test_a_hijacked_account_raises_one_alert(postfix, service):
    series = 'mailflock_alerts_total{stream="outbound"}'
    for number in range(15):
        recipients = [f"{number}.{each}@example.org" for each in range(4)]
        queued(offer(copy("hijacked", number), recipients=recipients, LOGIN="hijacked"))
        queued(offer(note(f"honest {number}"), recipients=recipients, LOGIN="honest"))
    (alert,) = service.read("/v1/alerts", stream="outbound")["items"]
    assert (alert["user"], alert["recipients"], service.metric(series)) == ("hijacked", 20, 1)
    assert service.read(f"/v1/batches/{alert['batch_id']}")["size"] == 15
