"""Postfix, rspamd, Dovecot, Redis and mailflock, from the first copy of a campaign to the report on it."""

import json

import pytest

from made_up import copy, note
from mail_site.dovecot import USERS
from mail_site.ports import BOTH_MILTERS, PLUG_IN
from mail_site.steps import CAMPAIGN, NEWSLETTER, RECEIPTS, deliver, held_batch, record, send
from milter import smtp
from servers import wait_for


def recall(site, batch, *flags, **options):
    return site.command("recall", batch, "--doveadm", site.dovecot.doveadm, *flags, **options)


def junk(site, users=USERS):
    return [len(site.dovecot.mails(user, "Junk")) for user in users]


@pytest.mark.parametrize("port", [BOTH_MILTERS, PLUG_IN], ids=["milters", "plug-in"])
def test_a_campaign_is_stopped_and_taken_back_with_nobody_watching_and_a_newsletter_is_untouched(site, port):
    service, dovecot = site.service, site.dovecot
    for at, user in enumerate(USERS[:7]):
        campaign = smtp.batch_header(deliver(site, copy(CAMPAIGN, at), user, port))["batch"]
        newsletter = smtp.batch_header(deliver(site, copy(NEWSLETTER, at), user, port))["batch"]
    for at in range(4):
        dovecot.move(USERS[at], f"<{CAMPAIGN}.{at}@")
    for at in range(2):
        dovecot.move(USERS[at], f"<{NEWSLETTER}.{at}@")

    stopped = smtp.queued(send(copy(CAMPAIGN, 7), USERS[7], port))
    assert smtp.on_hold(site.postfix) == {stopped}
    deliver(site, copy(NEWSLETTER, 7), USERS[7], port)
    (alert,) = service.read("/v1/alerts")["items"]
    assert (alert["kind"], alert["batch_id"]) == ("rule", campaign)
    assert "8 mails: 4 reported as spam" in site.command("audit", campaign)

    assert "dry run" in recall(site, campaign)
    assert junk(site, USERS[:8]) == [2, 2, 1, 1, 0, 0, 0, 0]
    assert "Moved 3 of 3 copies to Junk" in recall(site, campaign, "--yes")
    assert junk(site, USERS[:8]) == [2, 2, 1, 1, 1, 1, 1, 0]
    inboxes = [raw for user in USERS[2:8] for raw in dovecot.mails(user)]
    assert [smtp.batch_header(raw)["batch"] for raw in inboxes] == [newsletter] * 6

    receipts = held_batch(site, RECEIPTS)
    wrong = smtp.queued(send(copy(RECEIPTS, 8), USERS[8], port))
    assert USERS[8] in site.command("held-mail", receipts)
    assert "1 mail stays held" in site.command("release", receipts, status=1)
    site.command("verdict", "lift", receipts)
    assert "1 mail released" in site.command("release", receipts)
    assert wrong.encode() in wait_for(lambda: dovecot.mails(USERS[8]))[0]
    assert smtp.on_hold(site.postfix) == {stopped}

    report = json.loads(site.command("incident", campaign, "--json"))
    assert [report[name] for name in ("delivered", "held", "recalled")] == [7, 1, 3]
    assert sorted(report["recipients"]["mails"]) == USERS[:7]
    assert service.read(f"/v1/batches/{newsletter}")["verdict"] is None


def test_held_mail_has_passed_the_filter_whose_finding_no_sender_can_forge(site):
    batch = held_batch(site)
    assert not record(site, send(copy(CAMPAIGN, 3, X_Spam="Yes"), USERS[3]))["flagged"]
    reply = send(copy(CAMPAIGN, 4, X_Score="7"), USERS[4], LOGIN="a")
    assert record(site, reply)["flagged"]
    site.command("release", smtp.queued(reply))
    assert b"X-Spam: Yes" in wait_for(lambda: site.dovecot.mails(USERS[4]))[0]
    assert site.service.read(f"/v1/batches/{batch}")["evidence"]["flagged"] == 1


def test_mail_flows_and_users_can_move_it_while_mailflock_is_down(site):
    site.service.stop()
    assert smtp.our_headers(deliver(site, note(1, X_Mailflock_Batch="forged"), USERS[0], PLUG_IN)) == []
    site.dovecot.move(USERS[0], "note.1")
    assert junk(site, USERS[:1]) == [1]


def test_a_recall_finds_mail_that_went_through_an_alias_or_had_its_lines_broken(site):
    def long_lined(number):
        return copy(CAMPAIGN, number).replace(b"=\n", b"") + b"and so on " * 200 + b"\n"

    for at, recipient in enumerate(["*@example.org", "list@example.org", USERS[2].replace("@", "+tag@")]):
        batch = site.service.submit(long_lined(at), recipients=recipient)["batch_id"]
    for at in range(3):
        site.postfix.run("sendmail", USERS[at], stdin=long_lined(at).decode())
        wait_for(lambda at=at: site.dovecot.mails(USERS[at]))
    assert "first hold or reject" in recall(site, batch, status=1)
    site.command("verdict", "set", batch, "hold")
    said = recall(site, batch, "--yes")
    assert ("Moved 1 of 1" in said, "has a mailbox: 2" in said) == (True, True)
    assert "Moved 2 of 2" in recall(site, batch, "--yes", "--all-users")
