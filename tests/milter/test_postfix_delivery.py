"""Mail through a real Postfix and Redis, when all is well."""

import base64
import re
import subprocess
from pathlib import Path

import dkim
import pytest

from made_up import copy, fingerprint, mail, note, partition
from mailflock.learning.synthetic.traffic import traffic
from mailflock.server.milter.codec.state import Content, Conversation
from milter import mta, smtp
from milter.smtp import Client, batch_header, deliver, delivered, offer, our_headers, queued
from servers import wait_for

FORGED = (
    b"X-Mailflock-Batch: one\nx-MAILFLOCK-batch: two;\n\tfolded\nX-Mailflock-Batch : 3\nX-Mailflock-Ok:\n"
)


def test_delivered_mail_has_the_header_and_the_service_knows_its_envelope(postfix, service):
    first = batch_header(deliver(postfix, copy("header", 1)))
    queue_id = queued(offer(copy("header", 2, From="other@example.org"), ADDR="192.0.2.7"))
    second = batch_header(delivered(postfix, queue_id))
    assert float(second.pop("rate")) > 0
    assert second == {
        "batch": first["batch"],
        "size": "2",
        "senders": "2",
        "action": "tag",
        "reason": "default",
    }
    member = service.read(f"/v1/batches/{first['batch']}/mails")["items"][1]
    facts = [member[name] for name in ("queue_id", "server", "client_address", "mail_from", "recipients")]
    assert facts == [queue_id, "mx.example.net", "192.0.2.7", "a@example.org", ["b@example.net"]]
    wait_for(lambda: f"queue_id={queue_id} batch={first['batch']} action=tag reason=default" in service.log)
    assert service.log.count(queue_id) == 1


def test_the_batches_and_scores_are_those_of_posted_mail(postfix, redis_server, serve):
    flags = ("--store", redis_server.url, "--milter", smtp.OWN_MILTER)
    service = serve(*flags, streams="default,posted", milter_deadline="8s")
    service.read("/readyz")
    mails = [raw for raw, _ in traffic(150, seed=1)]
    with Client(smtp.OWN) as client:
        queue_ids = [queued(client.offer(raw, recipients=["b@example.org"])) for raw in mails]
    sent = [service.read("/v1/mails", q=each)["items"][0] for each in queue_ids]
    posted = [service.submit(raw, stream="posted") for raw in mails]
    batches = partition(each["batch_id"] for each in sent)
    assert batches == partition(each["batch_id"] for each in posted)
    assert [each["score"] for each in sent] == [each["score"] for each in posted]
    assert 10 < len(set(batches)) < len(mails) - 10


def test_one_connection_carries_several_mails_and_an_aborted_one(postfix, service):
    with Client() as client:
        first = queued(client.offer(copy("session", 1)))
        client.mail("aborted@example.org")
        client.rcpt("aborted@example.net")
        client.rset()
        lone, second = queued(client.offer(note("session"))), queued(client.offer(copy("session", 2)))
        client.mail("a@example.org")
        client.rcpt("b@example.net")
        assert client.docmd("DATA")[0] == 354
        client.send(copy("session", 3).replace(b"\n", b"\r\n"))
        client.close()
    headers = [batch_header(delivered(postfix, each)) for each in (first, lone, second)]
    assert partition(each["batch"] for each in headers) == [0, 1, 0]
    members = service.read(f"/v1/batches/{headers[0]['batch']}/mails")["items"]
    assert [(each["queue_id"], each["recipients"]) for each in members] == [
        (first, ["b@example.net"]),
        (second, ["b@example.net"]),
    ]


def test_forged_headers_are_removed_wherever_they_stand(postfix, service):
    raw = FORGED * 50 + note("forged").replace(b"\n\n", b"\nX-MailFlock-Batch: last\n\n", 1)
    assert batch_header(deliver(postfix, raw))["size"] == "1"


def test_oversized_mail_is_delivered_unscanned_and_without_its_forged_headers(postfix, service):
    raw = mail(attachment=bytes(2_000_000))
    arrived = deliver(postfix, FORGED + raw)
    assert (our_headers(arrived), arrived.endswith(raw)) == ([], True)
    assert service.metric('mailflock_milter_unscanned_total{cause="too_large"}') == 1


def test_an_empty_mail_is_delivered(postfix, service):
    assert our_headers(deliver(postfix, b"")) == []


def test_nothing_else_changes_so_a_strict_dkim_signature_verifies(postfix, service):
    private = subprocess.check_output(["openssl", "genrsa", "-traditional", "2048"])
    public = subprocess.check_output(["openssl", "rsa", "-pubout", "-outform", "DER"], input=private)
    odd = b"X-Tight:no space\nX-Loose:   wide,\n\t folded  \n"
    raw = odd + copy("signed", 1) + ".dot\ntrailing  \ncafé\n\n\n".encode()
    names = [b"from", b"to", b"subject", b"message-id", b"x-tight", b"x-loose"]
    strict = {"canonicalize": (b"simple", b"simple"), "include_headers": names, "linesep": b"\n"}
    signed = dkim.sign(raw, b"test", b"example.org", private, **strict) + raw
    arrived = deliver(postfix, b"X-Mailflock-Batch: forged\n" + signed)

    def verifies(message):
        return dkim.verify(message, dnsfunc=lambda *_, **__: b"v=DKIM1; p=" + base64.b64encode(public))

    assert batch_header(arrived)
    assert (verifies(arrived), verifies(arrived.replace(b":no space", b": no space"))) == (True, False)
    assert re.sub(rb"X-Mailflock-Batch:.*\n", b"", arrived).endswith(signed)


def test_the_same_mail_counts_once_unless_it_goes_to_someone_else(postfix, service):
    recipients = ["b@example.net", "b@example.net", "c@example.net"]
    arrived = [deliver(postfix, copy("again", 1), recipients=[each]) for each in recipients]
    assert [batch_header(each)["size"] for each in arrived] == ["1", "1", "2"]


def test_a_retry_counts_once_even_if_postfix_makes_up_its_message_id(postfix, service):
    raw = re.sub(rb"Message-ID:.*\n", b"", copy("no id", 1))
    arrived = [deliver(postfix, raw, port) for port in (smtp.LOCAL, smtp.LOCAL, smtp.FILTERED)]
    assert b"@mx.example.net>" in arrived[0]
    assert {(header["batch"], header["size"]) for header in map(batch_header, arrived)} == {
        (batch_header(arrived[0])["batch"], "1")
    }


def test_mail_from_the_sendmail_command_gets_the_header(postfix, service):
    postfix.run("sendmail", "-f", "a@example.org", "b@example.net", stdin=note("command").decode())
    assert batch_header(delivered(postfix, "<note.command@"))["size"] == "1"


def test_authenticated_mail_goes_to_the_outbound_stream(postfix, service):
    batch = batch_header(deliver(postfix, note("login"), LOGIN="kim"))["batch"]
    assert service.read(f"/v1/batches/{batch}")["stream"] == "outbound"


@pytest.mark.parametrize("xclient", [{}, {"LOGIN": "kim"}], ids=["inbound", "authenticated"])
def test_mail_that_comes_back_from_a_content_filter_counts_once(postfix, service, xclient):
    queue_id = queued(offer(copy(f"filtered {xclient}", 1), smtp.FILTERED, **xclient))
    arrived = delivered(postfix, queue_id)
    header = batch_header(arrived)
    assert (arrived.count(b"\nReceived:"), header["size"]) == (2, "1")
    wait_for(lambda: service.log.count(f"batch={header['batch']}") == 2)
    assert f"queue_id={queue_id} batch={header['batch']}" in service.log


def test_real_mail_keeps_its_fingerprint_through_the_protocol(corpus):
    paths = (corpus / "lists/dev-trec.txt").read_text().splitlines()[::5]
    for raw in (re.sub(rb"\AFrom .*\n", b"", Path(path).read_bytes()) for path in paths):
        events = Conversation().receive(mta.offer() + mta.envelope() + mta.content(raw) + mta.END)
        carried = b"".join(event.data for event in events if isinstance(event, Content))
        assert fingerprint(carried) == fingerprint(raw)


def test_recipients_past_the_thousandth_count_for_traps_search_and_who_got_it(postfix, service):
    recipients = [*(f"user{number}@many.example" for number in range(1100)), "trap@many.example"]
    queue_id = queued(offer(note("to many"), recipients=recipients))
    (found,) = service.read("/v1/mails", recipient=recipients[-2])["items"]
    assert (found["queue_id"], found["trapped"]) == (queue_id, True)
    path = f"/v1/batches/{found['batch_id']}/recipients"
    first = service.read(path, limit=1000)
    rest = service.read(path, limit=1000, cursor=first["next_cursor"])
    assert [each["recipient"] for each in first["items"] + rest["items"]] == recipients
    assert rest["next_cursor"] is None
