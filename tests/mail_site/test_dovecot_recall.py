"""`mailflock recall` on the ways in which sites set up their users and folders."""

import json
import shutil
import time

import pytest

from made_up import copy, note
from mail_site.dovecot import SYSTEM_USER, USERS, laid_out
from mailflock.cli.programs.dovecot import Doveadm
from servers import run

ANN, BOB, CAT = USERS[:3]
PREFIXED = "namespace inbox {\n prefix = INBOX.\n separator = .\n}"
VIRTUAL = {
    "2.3": "mail_plugins = virtual\nnamespace virtual {\n prefix = Virtual.\n separator = .\n"
    " location = virtual:FOLDER/virtual:INDEX=~/virtual\n}",
    "2.4": "mail_plugins = virtual\nnamespace virtual {\n prefix = Virtual.\n separator = .\n"
    " mail_driver = virtual\n mail_path = FOLDER/virtual\n mail_index_path = ~/virtual\n}",
}
PUBLIC = {
    "2.3": "namespace public {\n type = public\n prefix = Public.\n location = maildir:FOLDER/homes/all\n}",
    "2.4": "namespace public {\n type = public\n prefix = Public.\n mail_path = FOLDER/homes/all\n}",
}
STATIC = {
    "2.3": "userdb {\n driver = static\n args = uid=65534 gid=65534 home=FOLDER/homes/%u\n}",
    "2.4": "userdb static {\n fields {\n uid = 65534\n gid = 65534\n home = FOLDER/homes/%{user}\n }\n}",
}


def stored_as(driver):
    return {"2.3": f"mail_location = {driver}:~/mail", "2.4": f"mail_driver = {driver}\nmail_path = ~/mail"}


def marked_as_junk(*names):
    folders = "".join(f'mailbox "{name}" {{\n special_use = \\Junk\n}}\n' for name in names)
    return f"namespace inbox {{\n{folders}}}"


class Site:
    def __init__(self, dovecot, service):
        self.dovecot, self.service, self._count = dovecot, service, 0

    def deliver(self, user, folder="INBOX", to=None):
        """Delivers one more copy of the campaign."""
        raw, self._count = copy(1, self._count), self._count + 1
        self.batch = self.service.submit(raw, recipients=to or user)["batch_id"]
        if folder != "INBOX":
            self.dovecot.run("mailbox", "create", "-u", user, "--", folder)
        self.dovecot.run("save", "-u", user, "-m", folder, stdin=raw)
        return raw

    def recall(self, *flags, status=0):
        self.service.put(f"/v1/batches/{self.batch}/verdict", json={"action": "hold"}).raise_for_status()
        settings = {"port": self.service.port, "agent_lock_folder": self.dovecot.folder}
        done = run("recall", self.batch, "--doveadm", self.dovecot.doveadm, *flags, **settings)
        assert done.returncode == status, done.stdout + done.stderr
        return done.stdout + done.stderr

    def undo(self):
        return self.recall("--undo", "--yes", "--force")

    def folders(self, user, *masks):
        """Returns the number of mails in each real folder that has any."""
        masks = masks or ("*", "INBOX", "INBOX.*")
        rows = json.loads(self.dovecot.run("-f", "json", "mailbox", "status", "-u", user, "messages", *masks))
        counts = {row["mailbox"]: int(row["messages"]) for row in rows}
        return {name: count for name, count in counts.items() if count and "Virtual" not in name}


@pytest.fixture(scope="module")
def _dovecot():
    with laid_out() as dovecot, dovecot.started():
        (dovecot.folder / "virtual/All").mkdir(parents=True)
        (dovecot.folder / "virtual/All/dovecot-virtual").write_text("*\n  all\n")
        yield dovecot


@pytest.fixture
def site(_dovecot, service):
    for home in (_dovecot.folder / "homes").iterdir():
        shutil.rmtree(home)
    _dovecot.configure()
    return Site(_dovecot, service)


def test_a_recall_leaves_another_mail_with_the_same_message_id_and_can_be_undone(site):
    raw = site.deliver(ANN)
    borrowed, sender = (raw.partition(name)[2].split()[0].decode() for name in (b"Message-ID: ", b"From: "))
    site.dovecot.run("save", "-u", ANN, stdin=note(1, Message_ID=borrowed, From=sender))
    site.deliver(BOB, "-Entwürfe 50%")
    assert "Moved 2 of 2 copies to Junk" in site.recall("--yes")
    assert (site.folders(ANN), site.folders(BOB)) == ({"INBOX": 1, "Junk": 1}, {"Junk": 1})
    assert "nothing to move" in site.recall("--yes")
    assert "2 copies stay in Junk" in site.recall("--undo", "--yes", status=1)
    assert "Moved 2 of 2 copies back" in site.undo()
    assert (site.folders(ANN), site.folders(BOB)) == ({"INBOX": 2}, {"-Entwürfe 50%": 1})
    events = [(each["event"], each["mails"]) for each in site.service.read("/v1/audit")["items"]]
    assert [each for each in events if each[1]] == [("restored", 2), ("recalled", 2)]


@pytest.mark.parametrize("driver", ["maildir", "mbox"])
def test_a_virtual_folder_doubles_no_mail_and_a_users_own_second_copy_goes_back_too(site, driver):
    site.dovecot.configure(stored_as(driver), VIRTUAL, "namespace inbox {\n separator = .\n}")
    site.deliver(ANN)
    site.dovecot.run("mailbox", "create", "-u", ANN, "Kept")
    site.dovecot.run("copy", "-u", ANN, "Kept", "mailbox", "INBOX")
    assert "Moved 2 of 2" in site.recall("--yes")
    assert site.folders(ANN) == {"Junk": 2}
    assert "Moved 2 of 2" in site.undo()
    assert site.folders(ANN) == {"INBOX": 1, "Kept": 1}


def test_a_broken_mailbox_or_folder_stops_no_other_and_the_recall_can_be_run_again(site):
    for user, folder in ((ANN, "INBOX"), (BOB, "INBOX"), (BOB, "Old"), (CAT, "INBOX")):
        site.deliver(user, folder, to="everyone@example.org")
    broken = [site.dovecot.folder / "homes" / each for each in (ANN, f"{BOB}/Maildir/.Old/new")]
    for each in broken:
        each.chmod(0)
    said = site.recall("--yes", "--all-users", status=1)
    assert [each for each in ("Moved 2 of 2", f"doveadm({ANN})", "Mailbox Old") if each not in said] == []
    assert site.service.read(f"/v1/batches/{site.batch}/incident")["recalled"] == 2
    for each in broken:
        each.chmod(0o700)
    assert "Moved 2 of 2" in site.recall("--yes", "--all-users")
    assert [site.folders(user) for user in (ANN, BOB, CAT)] == [{"Junk": 1}, {"Junk": 2}, {"Junk": 1}]


@pytest.mark.parametrize("locked", [[""], [".Old/cur", ".Old/new"]], ids=["target", "source"])
def test_a_copy_that_cannot_be_moved_is_neither_recorded_nor_doubled(site, locked):
    site.deliver(ANN, "Old")
    site.deliver(BOB)
    paths = [site.dovecot.folder / "homes" / ANN / "Maildir" / each for each in locked]
    for each in paths:
        each.chmod(0o500)
    assert "Moved 1 of 2" in site.recall("--yes", status=1)
    assert site.service.read(f"/v1/batches/{site.batch}/incident")["recalled"] == 1
    for each in paths:
        each.chmod(0o700)
    assert "Moved 1 of 1" in site.recall("--yes")
    assert site.folders(ANN) == {"Junk": 1}


def test_where_dovecot_cannot_list_its_users_a_file_names_them(service, tmp_path):
    with laid_out(userdb=STATIC) as dovecot, dovecot.started():
        site, file = Site(dovecot, service), tmp_path / "logins"
        for user in (ANN, BOB):
            site.deliver(user, to="everyone@example.org")
        assert "give --users FILE" in site.recall("--all-users", status=1)
        file.write_text("user*\n")
        assert "without wildcards" in site.recall("--users", file, status=1)
        file.write_bytes(f"\ufeff# Sales\r\n\r\n {ANN} \r\ngone@example.org\r\n".encode())
        said = site.recall("--yes", "--users", file)
        assert ("Moved 1 of 1" in said, "such as gone@example.org" in said) == (True, True)
        assert "Moved 1 of 1" in site.recall("--yes", "--users", dovecot.folder / "users")
        assert [site.folders(user) for user in (ANN, BOB)] == [{"Junk": 1}] * 2


def test_mail_goes_to_the_junk_folder_that_the_user_has_or_else_to_the_first_that_is_configured(site):
    site.dovecot.configure(PREFIXED, marked_as_junk("Courrier indésirable", "Spam"))
    site.deliver(ANN)
    site.deliver(BOB)
    site.deliver(BOB, "INBOX.Spam")
    assert "Moved 2 of 2" in site.recall("--yes")
    assert (site.folders(ANN), site.folders(BOB)) == (
        {"INBOX.Courrier indésirable": 1},
        {"INBOX.Spam": 2},
    )
    assert "Moved 2 of 2" in site.undo()
    assert site.folders(BOB) == {"INBOX": 1, "INBOX.Spam": 1}


@pytest.mark.parametrize(("flags", "folder"), [([], "INBOX.Junk"), (["--junk", "INBOX.Bad"], "INBOX.Bad")])
def test_without_a_special_use_the_folder_is_junk_under_the_prefix_or_the_one_given(site, flags, folder):
    site.dovecot.configure(PREFIXED)
    site.deliver(ANN)
    assert folder in site.recall(*flags)
    site.recall("--yes", *flags)
    assert site.folders(ANN) == {folder: 1}


def test_a_system_user_is_found_without_the_domain_and_an_account_without_mail_is_no_failure(site):
    site.deliver(SYSTEM_USER, to=[f"{SYSTEM_USER.title()}+tag@example.org", "daemon@example.org"])
    said = site.recall("--yes")
    assert ("Moved 1 of 1" in said, "no mailbox here: 1" in said) == (True, True)
    site.undo()
    assert site.folders(SYSTEM_USER) == {"INBOX": 1}


def test_a_recall_that_knows_none_of_the_recipients_fails(site):
    site.deliver(ANN, to="ann.smith@example.org")
    site.service.submit(copy(1, 9, To="undisclosed-recipients:;"))
    said = site.recall("--yes", status=1)
    assert ("no recipient is a login" in said, "has a mailbox: 2" in said) == (True, True)


def test_a_copy_in_a_public_folder_is_named_and_moves_once_when_it_is_given_a_place(site):
    site.dovecot.configure(PUBLIC)
    site.deliver(ANN, "Public.Sales", to=[ANN, BOB])
    site.deliver(BOB)
    said = site.recall("--yes", status=1)
    assert ("Moved 1 of 1" in said, "1 copy stays in Public.Sales" in said) == (True, True)
    assert "Moved 1 of 1" in site.recall("--yes", "--shared-junk", "Public.Junk")
    assert site.folders(CAT, "Public.*") == {"Public.Junk": 1}
    assert "Moved 2 of 2" in site.undo()
    assert site.folders(CAT, "Public.*") == {"Public.Sales": 1}


def test_a_copy_in_a_folder_that_a_recipient_shares_goes_to_that_recipients_junk(site):
    site.deliver(BOB, "Team", to=[ANN, BOB])
    shared = {version: text.replace("/all", f"/{BOB}/Maildir") for version, text in PUBLIC.items()}
    site.dovecot.configure(
        {version: text.replace("= public", "= shared") for version, text in shared.items()}
    )
    assert site.folders(ANN, "Public.*") == {"Public.Team": 1}
    assert "Moved 1 of 1" in site.recall("--yes")
    assert site.folders(BOB) == {"Junk": 1}


def test_a_customers_recall_keeps_to_its_own_mailboxes(site, shared_service):
    service = shared_service(
        streams="default,other", customers='[{stream = "other", domains = ["example.org"]}]'
    )
    raw = copy(1, 0)
    batch = service.submit(raw, recipients="all@example.org", stream="other")["batch_id"]
    for user in (ANN, SYSTEM_USER):
        site.dovecot.run("save", "-u", user, stdin=raw)
    site.service, site.batch = service, batch
    assert "Moved 1 of 1" in site.recall("--yes", "--all-users")
    assert (site.folders(ANN), site.folders(SYSTEM_USER)) == ({"Junk": 1}, {"INBOX": 1})


def test_an_undo_forgets_a_copy_that_its_user_has_deleted_and_doubles_none_that_is_back(site):
    for user in (ANN, BOB, CAT):
        site.deliver(user)
    site.recall("--yes")
    site.dovecot.run("expunge", "-u", ANN, "mailbox", "Junk", "all")
    site.dovecot.run("move", "-u", BOB, "INBOX", "mailbox", "Junk", "all")
    said = site.undo()
    assert ("Moved 1 of 1" in said, "1 copy has left Junk already" in said) == (True, True)
    assert [site.folders(user) for user in (ANN, BOB, CAT)] == [{}, {"INBOX": 1}, {"INBOX": 1}]
    assert site.service.read(f"/v1/batches/{site.batch}/recalled")["items"] == []


def test_mail_counts_as_unscanned_if_a_server_delivered_it_without_our_header(site):
    received = b"Received: by mx.example.org\n"
    for number, head in enumerate((b"", received, received + b"X-Mailflock-Batch: default-1\n")):
        site.dovecot.run("save", "-u", ANN, stdin=head + copy(1, number))
    found = Doveadm(site.dovecot.doveadm).unscanned_since(ANN, time.time() - 60)
    assert ([each.message_id[:5] for each in found.copies], found.failure) == (["<1.1@"], None)
