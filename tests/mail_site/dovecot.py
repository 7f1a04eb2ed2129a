"""The Dovecot that is installed, 2.3 or 2.4, with the files from deploy/ and a configuration of its own."""

import imaplib
import os
import shutil
import subprocess
import tempfile
from contextlib import contextmanager
from functools import cache
from pathlib import Path

import pytest

from benchmarks.network import free_port
from benchmarks.servers import running

LMTP, IMAP = 2424, 1143
USERS = [f"user{number}@example.org" for number in range(12)]
SYSTEM_USER = "alice"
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
!include conf.d/*.conf
"""
_BY_VERSION = {
    "2.3": """
disable_plaintext_auth = no
mail_location = maildir:~/Maildir
passdb {{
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
""",
}
_USERS_IN_A_FILE = {
    "2.3": "userdb {\n driver = passwd-file\n args = FOLDER/users\n}",
    "2.4": "userdb passwd-file {\n passwd_file_path = FOLDER/users\n}",
}


def what_is_missing():
    programs = ("dovecot", "sievec", "curl", "/usr/lib/dovecot/imap", "/usr/lib/dovecot/lmtp")
    return next((name for name in programs if not shutil.which(name)), None)


@contextmanager
def laid_out(**options):
    """Gives a Dovecot for a test that has no Postfix. It has free ports, and has not been started."""
    if missing := "root" if os.geteuid() else what_is_missing():
        pytest.skip(f"needs {missing}")
    with tempfile.TemporaryDirectory() as folder:
        Path(folder).chmod(0o755)
        dovecot = Dovecot(Path(folder), free_port(), free_port())
        dovecot.lay_out(**options)
        yield dovecot


@cache
def version():
    return subprocess.check_output(["dovecot", "--version"], text=True)[:3]


class Dovecot:
    """Its folder stands for /etc/dovecot, and also has the users' homes."""

    def __init__(self, folder, imap=IMAP, lmtp=LMTP):
        self.folder, self._imap, self._lmtp = folder, imap, lmtp
        self.doveadm = f"doveadm -c {folder}/dovecot.conf"

    @contextmanager
    def running(self, report_token):
        self.lay_out()
        self.report_to(8425, report_token)
        subprocess.run([self.folder / "mailflock/enable"], check=True, stdout=subprocess.DEVNULL)
        with self.started():
            yield self

    def lay_out(self, userdb=_USERS_IN_A_FILE):
        folder = self.folder
        shutil.copytree(_SHIPPED, folder / "mailflock")
        (folder / "conf.d").mkdir()
        (folder / "homes").mkdir()
        os.chown(folder / "homes", _NOBODY, _NOBODY)
        uids = dict.fromkeys([*USERS, SYSTEM_USER], _NOBODY) | {"daemon": 1}
        users = [f"{user}:{{PLAIN}}secret:{uid}:{uid}::{folder}/homes/{user}\n" for user, uid in uids.items()]
        (folder / "users").write_text("".join(users))
        settings = (_BY_VERSION[version()] + _COMMON).format(folder=folder, imap=self._imap, lmtp=self._lmtp)
        (folder / "dovecot.conf").write_text(settings)
        self.configure(userdb, name="10-userdb")

    def started(self):
        return running(["dovecot", "-F", "-c", str(self.folder / "dovecot.conf")], self._imap)

    def configure(self, *parts, name="50-site"):
        """Each part is text, or text by version. doveadm heeds it at once, and the server after a reload."""
        text = "".join(f"{each if isinstance(each, str) else each[version()]}\n" for each in parts)
        (self.folder / f"conf.d/{name}.conf").write_text(text.replace("FOLDER", str(self.folder)))

    def report_to(self, port, token, host="127.0.0.1"):
        curl = (_SHIPPED / "curl.conf").read_text().replace("# header", "header")
        curl = curl.replace("127.0.0.1:8425", f"{host}:{port}")
        (self.folder / "mailflock/curl.conf").write_text(curl.replace("your report token", token))

    def run(self, *arguments, stdin=b""):
        done = subprocess.run([*self.doveadm.split(), *arguments], input=stdin, capture_output=True)
        assert done.returncode == 0, done.stderr
        return done.stdout.decode()

    @contextmanager
    def session(self, user):
        with imaplib.IMAP4("127.0.0.1", self._imap) as imap:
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
