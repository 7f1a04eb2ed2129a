"""Alerts by mail, through the Postfix that asks mailflock about them."""

import socket
from email import message_from_bytes, policy

from made_up import note
from milter import smtp
from servers import run, wait_for

RULES = """
account_rules = [{name = "hijacked", min_recipients = 5}]
"""


def test_check_says_whether_the_mail_server_would_take_an_alert(postfix):
    def found(port, address):
        done = run("check", store="memory", alert_smtp=f"127.0.0.1:{port}", alert_to=address)
        return next(line for line in done.stdout.splitlines() if line.split()[1] == "alerts")

    assert found(smtp.OWN, "postmaster@example.net").startswith("ok")
    assert "refuses them" in found(smtp.OWN, "-x@example.net")
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        assert "cannot reach" in found(deaf.getsockname()[1], "postmaster@example.net")


def test_a_hijacked_account_is_held_and_one_mail_says_so_once_the_mail_server_answers(
    postfix, serve, tmp_path
):
    def configure(port):
        (tmp_path / "settings.toml").write_text(f'alert_smtp = "[127.0.0.1]:{port}"' + RULES)

    configure(smtp.OWN + 100)
    flags = ("--milter", smtp.OWN_MILTER, "--config", "settings.toml", "--workers", "2")
    mailed = {"alert_to": "postmaster@example.net", "alert_from": "mailflock@example.net"}
    service = serve(*flags, milter_deadline="8s", store_timeout="8s", **mailed)
    service.read("/readyz")
    recipients = [f"stranger{each}@example.net" for each in range(5)]
    reply = smtp.offer(note(7001), smtp.OWN, recipients=recipients, LOGIN="ann", ADDR="203.0.113.9")
    assert smtp.queued(reply) in smtp.on_hold(postfix)
    wait_for(lambda: "the mail server did not take the alerts, try 1 of" in service.log)

    configure(smtp.OWN)
    service.post("/v1/reload").raise_for_status()
    raw = smtp.delivered(postfix, "Subject: mailflock: an account's mail is held")
    text = message_from_bytes(raw, policy=policy.default).get_content()
    assert text.startswith("The account ann sent mail to 5 recipients, so the rule “hijacked” holds it")
    assert wait_for(lambda: service.metric('mailflock_alert_mails_total{outcome="sent"}')) == 1

    # Under a hold, the same mail still passes, and one that copies all its headers does not.
    forged, verdict = raw + b"Buy now\n", {"action": "hold", "whole_template": True}
    for each in (raw, smtp.deliver(postfix, forged, smtp.OWN, ADDR="203.0.113.9")):
        service.put(
            f"/v1/batches/{smtp.batch_header(each)['batch']}/verdict", json=verdict
        ).raise_for_status()
    assert smtp.batch_header(smtp.deliver(postfix, raw, smtp.OWN))["reason"] == "exempt:alert"
    imitation = smtp.queued(smtp.offer(forged, smtp.OWN, ADDR="203.0.113.9"))
    assert imitation in smtp.on_hold(postfix)
    for each in (imitation, smtp.queued(reply)):
        postfix.run("postsuper", "-d", each)
