"""The files in deploy/dovecot: the script that enables them, and the reports that users' moves then make."""

import imaplib
import socket
import subprocess
from contextlib import suppress

import pytest

from made_up import copy
from mail_site.dovecot import USERS, laid_out, version
from servers import wait_for

OTHER_VERSION = {"2.3": "2.4", "2.4": "2.3"}


def enable(dovecot):
    return subprocess.run([dovecot.folder / "mailflock/enable"], capture_output=True, text=True)


def rules_for(dovecot, wanted):
    return dovecot.folder / "mailflock" / wanted / "95-mailflock.conf"


def files_in(folder):
    return {each.name: each.read_text() for each in folder.iterdir()}


def tries_to_report(dovecot):
    with suppress(OSError, imaplib.IMAP4.error), dovecot.session(USERS[-1]) as imap:
        imap.create("Junk")
        imap.append("Junk", None, None, copy(1, 0))
    return "curl: (7)" in (dovecot.folder / "log").read_text()


@pytest.fixture(scope="module")
def dovecot():
    """It gets the rules while it runs, as the docs say."""
    with laid_out() as dovecot, dovecot.started(), socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        dovecot.report_to(closed.getsockname()[1], "none")
        assert enable(dovecot).returncode == 0
        dovecot.run("reload")
        wait_for(lambda: tries_to_report(dovecot))
        yield dovecot


def test_a_mail_that_enters_junk_is_spam_and_one_that_leaves_it_is_not_unless_it_goes_to_the_bin(
    dovecot, service
):
    dovecot.report_to(service.port, "none")
    batch = [service.submit(copy(1, number))["batch_id"] for number in range(3)][-1]
    for number, target in enumerate(("INBOX", "Trash")):
        dovecot.run("save", "-u", USERS[number], stdin=copy(1, number))
        dovecot.move(USERS[number], "Dear")
        dovecot.move(USERS[number], "Dear", "Junk", target)
    with dovecot.session(USERS[2]) as imap:
        imap.create("Junk")
        imap.append("Junk", None, None, copy(1, 2))
    reports = service.read(f"/v1/batches/{batch}/reports")["items"]
    kinds = {each["reporter"]: each["kind"] for each in reports}
    assert kinds == {USERS[0]: "ham", USERS[1]: "spam", USERS[2]: "spam"}


def test_a_move_of_many_mails_waits_only_once_for_a_service_that_does_not_answer(dovecot, service):
    user, count = USERS[3], 5
    batch = [service.submit(copy(2, number))["batch_id"] for number in range(count)][-1]
    for number in range(count):
        dovecot.run("save", "-u", user, stdin=copy(2, number))
    with socket.create_server(("127.0.0.1", 0)) as silent:
        dovecot.report_to(silent.getsockname()[1], "none")
        dovecot.move(user, "Dear")
        silent.setblocking(False)
        silent.accept()[0].close()
        with pytest.raises(BlockingIOError):
            silent.accept()
    assert len(dovecot.mails(user, "Junk")) == count
    dovecot.report_to(service.port, "none")
    dovecot.move(user, "Dear", "Junk", "INBOX")
    assert service.read(f"/v1/batches/{batch}")["evidence"]["ham_reports"] == 1


def test_a_mail_that_is_refused_does_not_stop_the_reports_of_the_others(dovecot, service):
    dovecot.report_to(service.port, "none")
    user, batch = USERS[4], [service.submit(copy(3, number))["batch_id"] for number in range(2)][-1]
    for raw in (b"Dear reader,\rno mail has lines like these\r", copy(3, 0)):
        dovecot.run("save", "-u", user, stdin=raw)
    dovecot.move(user, "Dear")
    wait_for(lambda: "returned error: 4" in (dovecot.folder / "log").read_text())
    assert service.read(f"/v1/batches/{batch}")["evidence"]["spam_reports"] == 1


def test_rules_that_dovecot_refuses_never_reach_its_configuration():
    with laid_out() as dovecot:
        assert enable(dovecot).returncode == 0
        before = files_in(dovecot.folder / "conf.d")
        rules_for(dovecot, version()).write_text(rules_for(dovecot, OTHER_VERSION[version()]).read_text())
        done = enable(dovecot)
        assert (done.returncode, "would not start" in done.stderr) == (1, True)
        assert files_in(dovecot.folder / "conf.d") == before


def test_the_rules_of_another_version_are_replaced_and_kept():
    with laid_out() as dovecot:
        stale = rules_for(dovecot, OTHER_VERSION[version()]).read_text()
        dovecot.configure(stale, name="95-mailflock")
        assert enable(dovecot).returncode == 0
        assert "ham.sieve" in dovecot.run("config", "-n")
        assert stale in files_in(dovecot.folder / "conf.d")["95-mailflock.conf.old"]


def test_a_configuration_that_would_not_read_the_rules_is_an_error():
    with laid_out() as dovecot:
        config = dovecot.folder / "dovecot.conf"
        config.write_text(config.read_text().replace("conf.d/*", "conf.d/10-*"))
        done = enable(dovecot)
        assert (done.returncode, "does not read" in done.stderr) == (1, True)
