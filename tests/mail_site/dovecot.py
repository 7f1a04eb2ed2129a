"""The Dovecot that is installed, 2.3 or 2.4, with the files from deploy/ and a configuration of its own."""

import imaplib
import os
import shutil
import subprocess
from contextlib import contextmanager
from functools import cache
from pathlib import Path

from benchmarks.servers import running

LMTP, IMAP = 2424, 1143
USERS = [f"user{number}@example.org" for number in range(12)]
_SHIPPED = Path(__file__).parents[2] / "deploy/dovecot"
_NOBODY = 65534

_COMMON = """
base_dir = {folder}/run
state_dir = {folder}/state
log_path = {folder}/log
listen = 127.0.0.1
protocols = imap lmtp
ssl = no
recipient_delimiter = +
namespace inbox {{
  inbox = yes
}}
service imap-login {{
  chroot =
  inet_listener imap {{
    port = {imap}
  }}
}}
service lmtp {{
  inet_listener lmtp {{
    port = {lmtp}
  }}
}}
service anvil {{
  chroot =
}}
!include 95-mailflock.conf
"""
_BY_VERSION = {
    "2.3": """
disable_plaintext_auth = no
mail_location = maildir:~/Maildir
passdb {{
  driver = passwd-file
  args = {folder}/users
}}
userdb {{
  driver = passwd-file
  args = {folder}/users
}}
""",
    "2.4": """dovecot_config_version = 2.4.0
dovecot_storage_version = 2.4.0
auth_allow_cleartext = yes
mail_driver = maildir
mail_path = ~/Maildir
passdb passwd-file {{
  passwd_file_path = {folder}/users
}}
userdb passwd-file {{
  passwd_file_path = {folder}/users
}}
""",
}


def what_is_missing():
    programs = ("dovecot", "sievec", "curl", "/usr/lib/dovecot/imap", "/usr/lib/dovecot/lmtp")
    return next((name for name in programs if not shutil.which(name)), None)


@cache
def version():
    return subprocess.check_output(["dovecot", "--version"], text=True)[:3]


class Dovecot:
    def __init__(self, folder):
        self.folder = folder
        self.doveadm = f"doveadm -c {folder}/dovecot.conf"

    @contextmanager
    def running(self, report_token):
        folder, own = self.folder, self.folder / "mailflock"
        shutil.copytree(_SHIPPED, own)
        (folder / "homes").mkdir()
        os.chown(folder / "homes", _NOBODY, _NOBODY)
        users = [f"{user}:{{PLAIN}}secret:{_NOBODY}:{_NOBODY}::{folder}/homes/{user}\n" for user in USERS]
        (folder / "users").write_text("".join(users))
        settings = _BY_VERSION[version()] + _COMMON
        (folder / "dovecot.conf").write_text(settings.format(folder=folder, imap=IMAP, lmtp=LMTP))
        shipped = (own / version() / "95-mailflock.conf").read_text()
        (folder / "95-mailflock.conf").write_text(shipped.replace("/etc/dovecot/mailflock", str(own)))
        curl = (own / "curl.conf").read_text().replace("# header", "header")
        (own / "curl.conf").write_text(curl.replace("your report token", report_token))
        subprocess.run(["sievec", "-c", folder / "dovecot.conf", own], check=True)
        with running(["dovecot", "-F", "-c", str(folder / "dovecot.conf")], IMAP):
            yield self

    @contextmanager
    def session(self, user):
        with imaplib.IMAP4("127.0.0.1", IMAP) as imap:
            imap.login(user, "secret")
            yield imap

    def mails(self, user, mailbox="INBOX"):
        with self.session(user) as imap:
            status, (count,) = imap.select(mailbox, readonly=True)
            found = imap.fetch("1:*", "(BODY.PEEK[])")[1] if status == "OK" and int(count) else []
        return [each[1] for each in found if isinstance(each, tuple)]

    def move(self, user, text, source="INBOX", target="Junk"):
        """As a user does, the mails that have this text."""
        with self.session(user) as imap:
            imap.create(target)
            imap.select(source)
            (found,) = imap.uid("SEARCH", "TEXT", f'"{text}"')[1]
            assert imap.uid("MOVE", b",".join(found.split()), target)[0] == "OK"
