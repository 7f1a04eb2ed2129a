"""`mailflock check --probe`, behind the milter and behind rspamd's plug-in."""

import pytest

from mail_site.dovecot import USERS
from mail_site.ports import BOTH_MILTERS, PLUG_IN
from milter import smtp


def probe(port):
    return ["check", "--store", "memory", "--probe", USERS[0], "--smtp", f"127.0.0.1:{port}"]


def what_is_left(site):
    lists = [site.service.read(path) for path in ("/v1/verdicts", "/v1/held/mails", "/v1/batches")]
    lists.append(site.service.read("/v1/mails", q="probe"))
    return [*smtp.on_hold(site.postfix), *(each for page in lists for each in page["items"])]


@pytest.mark.parametrize("port", [BOTH_MILTERS, PLUG_IN], ids=["milters", "plug-in"])
def test_the_probe_sees_its_mail_held_and_leaves_only_the_audit_trail(site, port):
    assert "ok    probe     Postfix held the test mail" in site.command(*probe(port))
    assert (what_is_left(site), site.dovecot.mails(USERS[0])) == ([], [])
    events = {each["event"] for each in site.service.read("/v1/audit")["items"]}
    assert events == {"set", "lifted", "deleted", "erased"}
