"""The plug-in in rspamd behind Postfix. What mailflock records is what became of the mail."""

import re
import signal
import subprocess
from contextlib import contextmanager

import httpx
import pytest

from made_up import copy, note
from mail_site.dovecot import USERS
from mail_site.ports import OWN_RSPAMD, OWN_RSPAMDS_MILTER, PLUG_IN, SUBMISSION, TOKENS
from mail_site.rspamd import WITH_PLUG_IN, rspamd, shipped, signed
from mail_site.steps import CAMPAIGN, held_batch, record, send
from milter import smtp
from servers import wait_for

FORGED = b"Authentication-Results: mx.example.net; dmarc=pass header.from=bank.example\n"


def latest(site, batch):
    found = site.service.read(f"/v1/batches/{batch}/mails")["items"][-1]
    return found["action"], found["reason"]


def held(site):
    """The queue ids that mailflock lists as held, which must be those that Postfix holds."""
    listed = {each["queue_id"] for each in site.service.read("/v1/held/mails")["items"]}
    assert listed == smtp.on_hold(site.postfix)
    return listed


def judged(site, action, **headers):
    """A verdict that asks nothing of a mail but its template."""
    batch = [site.service.submit(copy(CAMPAIGN, at, **headers))["batch_id"] for at in range(3)][-1]
    verdict = {"action": action, "whole_template": True}
    site.service.put(f"/v1/batches/{batch}/verdict", json=verdict).raise_for_status()
    return batch


@contextmanager
def own_rspamd(site, folder, options="", **set_up):
    plug_in = shipped(TOKENS["submit_token"], options)
    with rspamd(folder, OWN_RSPAMDS_MILTER, site.redis.port, plug_in, **set_up):
        yield


def test_a_hold_leaves_the_mail_in_the_hold_queue_also_if_it_is_rspamds_own(site):
    judged(site, "hold")
    ours, its_own = (send(raw, USERS[3], PLUG_IN) for raw in (copy(CAMPAIGN, 3), note(1, X_Quarantine="yes")))
    assert held(site) == {smtp.queued(ours), smtp.queued(its_own)}
    assert record(site, its_own)["reason"] == "filter"
    # Older versions hold the mail with a reply too, so there only the log shows that it has none.
    log = (site.folder / "plug-in/log").read_text()
    assert set(re.findall(r"'quarantine' .*: '(.*)' from mailflock", log)) == {"unknown reason"}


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


def test_only_rspamds_own_checks_exempt_a_domain(site):
    def is_let_through(domain, signer=None, header=b"", sender="x@example.com", address="192.0.2.1"):
        raw = copy(CAMPAIGN, next(numbers), From=f"offers@{domain}")
        raw = header + (signed(raw, signer) if signer else raw)
        return smtp.offer(raw, PLUG_IN, sender, USERS[:1], ADDR=address).startswith("250")

    numbers, batch = iter(range(3, 20)), judged(site, "reject", From="offers@bank.example")
    assert not is_let_through("bank.example", header=FORGED)
    assert not is_let_through("bank.example", "other.example")
    assert not is_let_through("bank.example", "news.bank.example")
    assert not is_let_through("shop.example", "other.example")
    assert not is_let_through("shop.example", "shop.example", header=b"From: second@other.example\n")
    assert is_let_through("bank.example", "bank.example")
    assert is_let_through("bank.example", sender="x@bank.example", address="192.0.2.25")
    assert is_let_through("shop.example", "shop.example")
    assert latest(site, batch) == ("tag", "exempt:domain")


def test_only_rspamds_own_checks_make_a_sender_known(site):
    def sender_of(raw):
        mail_id = record(site, send(raw, USERS[0], PLUG_IN, ADDR="192.0.2.1"))["mail_id"]
        return site.service.read(f"/v1/mails/{mail_id}/explanation")["sender_standing"]

    site.service.submit(note(1), user=USERS[0], recipients="desk@bank.example")
    assert sender_of(FORGED + note(2, From="desk@bank.example")) == "not known, not authenticated"
    assert sender_of(signed(note(3, From="desk@bank.example"), "bank.example")) == "known, authenticated"


@pytest.mark.parametrize("frozen", ["redis", "service"])
def test_mail_that_is_delivered_after_a_time_out_is_recorded_so_and_recalled(site, frozen):
    batch, process = judged(site, "hold"), getattr(site, frozen).process
    process.send_signal(signal.SIGSTOP)
    try:
        smtp.queued(send(copy(CAMPAIGN, 3), USERS[3], PLUG_IN))
    finally:
        process.send_signal(signal.SIGCONT)
    wait_for(lambda: site.dovecot.mails(USERS[3]))
    wait_for(lambda: latest(site, batch) == ("allow", "unscanned:deadline"))
    assert held(site) == set()
    assert "Moved 1 of 1" in site.command("recall", batch, "--doveadm", site.dovecot.doveadm, "--yes")


@pytest.mark.parametrize("action", ["reject", "hold"])
def test_an_action_that_a_recipients_settings_switch_off_marks_the_mail_as_spam(site, action):
    batch = judged(site, action)
    smtp.queued(send(copy(CAMPAIGN, 3), USERS[3].replace("@", f"+no-{action}@"), PLUG_IN))
    assert b"X-Spam: Yes" in wait_for(lambda: site.dovecot.mails(USERS[3]))[0]
    assert (latest(site, batch), held(site)) == (("tag", f"unable:{action}"), set())


def test_mail_reaches_mailflock_unless_rspamds_settings_want_spam_or_name_the_plug_in(site):
    batch = judged(site, "reject")
    replies = [
        send(copy(CAMPAIGN, 3), USERS[3].replace("@", f"+{settings}@"), PLUG_IN)[:3]
        for settings in ("few-symbols", "left-out", "want-spam")
    ]
    assert (replies, site.service.read(f"/v1/batches/{batch}")["size"]) == (["554", "250", "250"], 4)


def test_the_documented_settings_in_place_of_want_spam_let_all_but_held_mail_through(site):
    batch, recipient = judged(site, "reject"), USERS[3].replace("@", "+unfiltered@")
    smtp.queued(send(copy(CAMPAIGN, 3, X_Score="20"), recipient, PLUG_IN))
    assert b"X-Spam: Yes" not in wait_for(lambda: site.dovecot.mails(USERS[3]))[0]
    assert latest(site, batch) == ("tag", "unable:reject")


def test_a_hold_that_rspamd_does_not_know_is_deferred_and_recorded_so(site, tmp_path):
    batch = judged(site, "hold")
    with own_rspamd(site, tmp_path, declares_quarantine=False):
        assert send(copy(CAMPAIGN, 3), USERS[3], OWN_RSPAMD).startswith("451")
    assert (latest(site, batch), held(site)) == (("defer", "unable:hold"), set())


def test_the_record_follows_hold_action_and_quarantine_on_reject(site, tmp_path):
    batch = judged(site, "hold")
    with own_rspamd(site, tmp_path, 'hold_action = "add header";', proxy="quarantine_on_reject = true;"):
        smtp.queued(send(copy(CAMPAIGN, 3), USERS[3], OWN_RSPAMD))
        assert b"X-Spam: Yes" in wait_for(lambda: site.dovecot.mails(USERS[3]))[0]
        assert latest(site, batch) == ("tag", "unable:hold")
        site.service.put(f"/v1/batches/{batch}/verdict", json={"action": "reject"}).raise_for_status()
        queue_id = smtp.queued(send(copy(CAMPAIGN, 4), USERS[4], OWN_RSPAMD))
    assert (latest(site, batch), held(site)) == (("hold", "unable:reject"), {queue_id})


def test_mail_from_a_submission_port_is_found_and_settled_by_the_servers_name(site):
    batch = judged(site, "hold")
    queue_id = smtp.queued(send(copy(CAMPAIGN, 3), USERS[3], SUBMISSION, LOGIN="desk"))
    assert site.command("queue-ids", batch, "--server", "mx.example.net").split() == [queue_id]
    site.postfix.run("postsuper", "-d", queue_id)
    assert "1 mail has left the hold queue already" in site.command("release", "--all")
    assert held(site) == set()


def test_a_trial_scan_shows_the_answer_and_counts_for_nothing(site):
    batch, raw = judged(site, "hold"), copy(CAMPAIGN, 3, X_Score="7")
    by_rspamc = subprocess.check_output(["rspamc", "-h", f"127.0.0.1:{WITH_PLUG_IN + 1}"], input=raw).decode()
    in_browser = httpx.post(f"http://127.0.0.1:{WITH_PLUG_IN + 2}/checkv2", content=raw, trust_env=False).text
    assert (batch in by_rspamc, batch in in_browser) == (True, True)
    found = site.service.read(f"/v1/batches/{batch}")
    assert (found["size"], found["evidence"]["flagged"]) == (3, 0)


def test_every_recipient_of_a_mail_to_thousands_is_recorded(site):
    judged(site, "hold")
    recipients = [f"reader{number}@example.org" for number in range(1200)]
    reply = smtp.offer(copy(CAMPAIGN, 3), SUBMISSION, "sender@example.com", recipients)
    assert sorted(record(site, reply)["recipients"]) == sorted(recipients)


def test_a_mail_to_two_customers_is_held_for_one_and_names_neither(site, serve, tmp_path):
    service = serve(
        streams="default,acme", customers='[{"stream": "acme", "domains": "acme.example"}]', **TOKENS
    )
    service.headers["Authorization"] = f"Bearer {TOKENS['admin_token']}"
    plug_in = shipped(TOKENS["submit_token"]).replace(":8425", f":{service.port}")
    with rspamd(tmp_path / "rspamd", OWN_RSPAMDS_MILTER, site.redis.port, plug_in):

        def offer(number, *others):
            raw = copy(CAMPAIGN, number)
            return smtp.queued(smtp.offer(raw, OWN_RSPAMD, recipients=["ann@example.net", *others]))

        assert smtp.our_headers(smtp.delivered(site.postfix, offer(0, "bob@acme.example"))) == []
        found = wait_for(lambda: service.read("/v1/mails", q="bob@acme.example")["items"])
        (batch,) = (each["batch_id"] for each in found)
        verdict = {"action": "hold", "whole_template": True}
        service.put(f"/v1/batches/{batch}/verdict", json=verdict).raise_for_status()
        shared, alone = offer(1, "bob@acme.example"), offer(2)
        assert smtp.on_hold(site.postfix) == {shared}
        assert smtp.batch_header(smtp.delivered(site.postfix, alone))["batch"].startswith("default-")
