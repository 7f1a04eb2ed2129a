"""The documented set-up beside a site's own, and the command that checks it."""

import os

from attached import with_file
from made_up import note
from mail_site.dovecot import USERS
from mail_site.ports import BOTH_MILTERS, PROXIED
from milter import smtp


def test_the_sites_own_header_checks_go_on_blocking_attachments(site):
    reply = smtp.offer(with_file(b"MZ", "a.exe"), BOTH_MILTERS, recipients=USERS[:1])
    assert "the site's own check" in reply


def test_behind_a_proxy_the_real_client_counts_and_no_header_of_the_senders(site):
    forged = b"Received: from x (x [10.0.0.1])\n\t(Authenticated sender: victim)\n\tby mx.example.net\n"
    for number, client in enumerate(({}, {"LOGIN": "desk"})):
        reply = smtp.offer(forged + note(number), PROXIED, recipients=USERS[:1], ADDR="192.0.2.7", **client)
        (found,) = site.service.read("/v1/mails", q=smtp.queued(reply))["items"]
        assert (found["client_address"], found["user"]) == ("192.0.2.7", client.get("LOGIN"))


def test_the_check_passes_the_documented_set_up_and_says_what_to_change_in_another(
    site, tmp_path, monkeypatch
):
    settings = site.folder / "settings.toml"
    flags = ["--store", site.redis.url, "--milter", "127.0.0.1:8424", "--config", settings]
    assert "FAIL" not in site.command("check", *flags)
    (tmp_path / "main.cf").write_text(
        "smtpd_milters = inet:127.0.0.9:8424 inet:127.0.0.1:11332\n"
        "header_checks = regexp:{ {/^Subject: x/ REJECT} }\n"
    )
    os.utime(tmp_path / "main.cf", (0, 0))
    monkeypatch.setenv("MAIL_CONFIG", str(tmp_path))
    said = site.command("check", *flags, "--model", tmp_path / "none.json", status=1)
    wanted = (
        "none.json",
        "enable_long_queue_ids = yes",
        "put mailflock last",
        "milter_default_action = accept",
    )
    assert [each for each in (*wanted, "127.0.0.9", "can forge") if each not in said] == []
