"""Postfix, rspamd, Dovecot, Redis and mailflock, from the first copy of a campaign to the report on it."""

import json
import os
import subprocess
import time

import pytest

from made_up import copy, mail, note
from mail_site.parts import USERS
from mail_site.ports import BOTH_MILTERS, PLUG_IN, TOKENS
from milter import smtp
from servers import MAILFLOCK, environment, wait_for

CAMPAIGN, NEWSLETTER, RECEIPTS = 1, 2, 3


def send(raw, user, port=BOTH_MILTERS, **xclient):
    return smtp.offer(raw, port, "sender@example.com", [user], **xclient)


def deliver(site, raw, user, port=BOTH_MILTERS):
    queue_id = smtp.queued(send(raw, user, port))
    return wait_for(
        lambda: next((each for each in site.dovecot.mails(user) if queue_id.encode() in each), None)
    )


def record(site, reply):
    (found,) = site.service.read("/v1/mails", q=smtp.queued(reply))["items"]
    return found


def held_batch(site, template=CAMPAIGN, action="hold"):
    """Delivered to three users, and then given a verdict."""
    batch = [smtp.batch_header(deliver(site, copy(template, at), USERS[at]))["batch"] for at in range(3)][-1]
    site.service.put(f"/v1/batches/{batch}/verdict", json={"action": action}).raise_for_status()
    return batch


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


def test_moving_a_mail_out_of_junk_takes_the_report_back_unless_it_goes_to_the_bin(site):
    batch = [smtp.batch_header(deliver(site, copy(1, at), USERS[at]))["batch"] for at in range(2)][-1]
    for user, target in zip(USERS, ("INBOX", "Trash"), strict=False):
        site.dovecot.move(user, "Dear")
        site.dovecot.move(user, "Dear", "Junk", target)
    reports = site.service.read(f"/v1/batches/{batch}/reports")["items"]
    assert {each["reporter"]: each["kind"] for each in reports} == {USERS[0]: "ham", USERS[1]: "spam"}


def test_held_mail_has_passed_the_filter_whose_finding_no_sender_can_forge(site):
    batch = held_batch(site)
    assert not record(site, send(copy(CAMPAIGN, 3, X_Spam="Yes"), USERS[3]))["flagged"]
    reply = send(copy(CAMPAIGN, 4, X_Score="7"), USERS[4], LOGIN="a")
    assert record(site, reply)["flagged"]
    site.command("release", smtp.queued(reply))
    assert b"X-Spam: Yes" in wait_for(lambda: site.dovecot.mails(USERS[4]))[0]
    assert site.service.read(f"/v1/batches/{batch}")["evidence"]["flagged"] == 1


@pytest.mark.parametrize(("action", "status"), [("reject", "554"), ("defer", "451")])
def test_the_plug_in_does_what_the_record_says(site, action, status):
    batch = held_batch(site, action=action)
    reply = send(copy(CAMPAIGN, 3), USERS[3], PLUG_IN)
    assert (reply[:3], batch in reply) == (status, True)
    assert site.service.read(f"/v1/batches/{batch}/mails")["items"][-1]["action"] == action


def test_the_record_says_what_rspamd_did_by_itself_and_a_greylisted_mail_counts_once(site):
    def mails(raw):
        found = site.service.read("/v1/mails", q=raw.partition(b"Message-ID: ")[2].split()[0].decode())
        return [(each["action"], each["reason"], each["flagged"]) for each in found["items"]]

    spam, doubtful = note(1, X_Score="20"), note(2, X_Score="5")
    assert send(spam, USERS[0], PLUG_IN, ADDR="192.0.2.1").startswith("554")
    assert mails(spam) == [("reject", "filter", True)]
    assert send(doubtful, USERS[0], PLUG_IN, ADDR="192.0.2.1").startswith("451")
    assert mails(doubtful) == [("defer", "filter", False)]
    wait_for(lambda: send(doubtful, USERS[0], PLUG_IN, ADDR="192.0.2.1").startswith("250"))
    assert mails(doubtful) == [("tag", "default", False)]


def test_an_odd_envelope_does_not_escape_the_plug_in(site):
    held_batch(site, action="reject")
    recipients = [USERS[3], '"a@b,<c"@example.org']
    assert smtp.offer(copy(CAMPAIGN, 3), PLUG_IN, f'"{"x" * 400}"@example.com', recipients).startswith("554")


def test_mail_flows_and_users_can_move_it_while_mailflock_is_down(site):
    site.service.stop()
    assert smtp.our_headers(deliver(site, note(1, X_Mailflock_Batch="forged"), USERS[0], PLUG_IN)) == []
    site.dovecot.move(USERS[0], "note.1")
    assert junk(site, USERS[:1]) == [1]


def test_a_recall_leaves_another_mail_with_the_same_message_id_and_can_be_undone(site):
    borrowed = copy(CAMPAIGN, 0).partition(b"Message-ID: ")[2].split()[0].decode()
    sender = copy(CAMPAIGN, 0).partition(b"From: ")[2].split()[0].decode()
    deliver(site, note(1, Message_ID=borrowed, From=sender), USERS[0])
    batch = held_batch(site, action="reject")
    site.dovecot.move(USERS[1], "Dear", target="-Archive")
    assert "Moved 3 of 3" in recall(site, batch, "--yes")
    assert [len(site.dovecot.mails(user)) for user in USERS[:3]] == [1, 0, 0]
    assert "nothing to move" in recall(site, batch, "--yes")
    assert "recalled" in site.command("recipients", batch)
    assert "3 copies stay in Junk" in recall(site, batch, "--undo", "--yes", status=1)
    assert "Moved 3 of 3 copies back" in recall(site, batch, "--undo", "--yes", "--force")
    assert junk(site, USERS[:3]) == [0, 0, 0]
    assert len(site.dovecot.mails(USERS[1], "-Archive")) == 1
    events = [(each["event"], each["mails"]) for each in site.service.read("/v1/audit")["items"]]
    assert events == [("restored", 3), ("recalled", 3), ("set", None)]


def test_a_recall_that_breaks_off_says_what_it_did_and_can_be_run_again(site):
    batch, locked = held_batch(site), site.dovecot.folder / "homes" / USERS[1] / "Maildir"
    locked.chmod(0o500)
    assert "Moved 2 of" in recall(site, batch, "--yes", status=1)
    assert site.service.read(f"/v1/batches/{batch}/incident")["recalled"] == 2
    locked.chmod(0o700)
    assert "Moved 1 of 1 copy" in recall(site, batch, "--yes")
    assert junk(site, USERS[:3]) == [1, 1, 1]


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
    assert ("Moved 1 of 1" in said, "no mailbox here: 2" in said) == (True, True)
    assert "Moved 2 of 2" in recall(site, batch, "--yes", "--all-users")


def test_mail_that_was_held_long_is_queued_anew_and_other_mail_is_left_alone(site):
    batch = held_batch(site)
    old, unwanted, by_hand = (smtp.queued(send(copy(CAMPAIGN, at), USERS[at])) for at in range(3, 6))
    site.postfix.run("postsuper", "-d", by_hand)
    assert "name batches or queue ids" in site.command("release", "--delete", status=1)
    assert "1 mail deleted" in site.command("release", unwanted, "--delete")
    main = site.postfix.folder / "config/main.cf"
    before = main.read_text()
    try:
        main.write_text(before + "bounce_queue_lifetime = 1s\n")
        os.utime(main, (0, 0))
        said = site.command("release", "--all", "--force")
    finally:
        main.write_text(before)
        os.utime(main, (0, 0))
    assert ("1 mail released" in said, "1 mail has left the hold queue" in said) == (True, True)
    wait_for(lambda: site.dovecot.mails(USERS[3]))
    assert f"orig_id={old}" in site.postfix.log
    assert (smtp.on_hold(site.postfix), site.dovecot.mails(USERS[4])) == (set(), [])
    assert "No mail is held" in site.command("held-mail", batch)


def test_a_forward_that_is_piped_to_the_command_counts_for_the_user_who_logged_in(site):
    batch, forward = held_batch(site), mail("Is this real?", From=USERS[1])
    attached = b"From: %b\nContent-Type: message/rfc822\n\n%b" % (USERS[0].encode(), copy(CAMPAIGN, 0))

    def piped(raw, **variables):
        variables |= environment({"report_token": TOKENS["report_token"]})
        stamped = f"From {USERS[0]} {time.asctime()}\n".encode() + raw
        return subprocess.run([*MAILFLOCK, "report", "spam"], input=stamped, env=variables).returncode

    assert piped(attached) == os.EX_NOPERM
    assert piped(b"no mail\n", SASL_USERNAME=USERS[0]) == os.EX_DATAERR
    assert (piped(forward, SASL_USERNAME=USERS[1]), piped(attached, SASL_USERNAME=USERS[0])) == (0, 0)
    assert site.service.read(f"/v1/batches/{batch}")["evidence"]["spam_reports"] == 1
    site.service.stop()
    assert piped(attached, SASL_USERNAME=USERS[0]) == os.EX_TEMPFAIL
