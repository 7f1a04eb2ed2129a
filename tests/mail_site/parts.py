"""Debian's rspamd and Dovecot with the files from deploy/, each with a configuration of its own."""

import imaplib
import os
import shutil
import subprocess
from contextlib import contextmanager
from pathlib import Path

from benchmarks.servers import running

DEPLOY = Path(__file__).parents[2] / "deploy"
RSPAMD_MILTER, RSPAMD_WITH_PLUG_IN, LMTP, IMAP = 11332, 11342, 2424, 1143
USERS = [f"user{number}@example.org" for number in range(12)]
_NOBODY = 65534

_RSPAMD = """
options {{
  filters = "";
  url_tld = "{folder}/domains";
  control_socket = "{folder}/control mode=0600";
  pidfile = "{folder}/pid";
  hs_cache_dir = "{folder}";
  disable_hyperscan = true;
  dns {{ nameserver = ["127.0.0.1"]; }}
}}
logging {{ type = "file"; filename = "{folder}/log"; level = "info"; }}
.include "/etc/rspamd/actions.conf"
lua = "{folder}/score.lua";
worker "rspamd_proxy" {{
  count = 1;
  bind_socket = "127.0.0.1:{port}";
  milter = yes;
  upstream "local" {{ default = yes; self_scan = yes; }}
}}
modules {{ path = "{folder}/plugins.d/"; }}
greylist {{ servers = "127.0.0.1:{redis}"; timeout = 1s; check_local = true; }}
"""
# The rules of a filter are not what is tested, so a mail says what it scores.
_SCORE = """
rspamd_config.SCORE = { score = 1.0, one_shot = true, callback = function(task)
  local score = tonumber(task:get_header('X-Score') or '0')
  return score > 0, score
end }
"""
_DOVECOT = """
base_dir = {folder}/run
state_dir = {folder}/state
log_path = {folder}/log
listen = 127.0.0.1
protocols = imap lmtp
ssl = no
disable_plaintext_auth = no
recipient_delimiter = +
mail_location = maildir:~/Maildir
passdb {{
  driver = passwd-file
  args = {folder}/users
}}
userdb {{
  driver = passwd-file
  args = {folder}/users
}}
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


def what_is_missing():
    programs = ("rspamd", "dovecot", "sievec", "curl", "/usr/lib/dovecot/imap", "/usr/lib/dovecot/lmtp")
    return next((name for name in programs if not shutil.which(name)), None)


@contextmanager
def rspamd(folder, port, redis_port, plug_in=None):
    """`plug_in` is its submit token."""
    (folder / "plugins.d").mkdir(parents=True)
    shutil.copy("/usr/share/rspamd/plugins/greylist.lua", folder / "plugins.d")
    settings = _RSPAMD.format(folder=folder, port=port, redis=redis_port)
    if plug_in:
        shutil.copy(DEPLOY / "rspamd/mailflock.lua", folder / "plugins.d")
        (folder / "local.d").mkdir()
        shutil.copy(DEPLOY / "rspamd/actions.conf", folder / "local.d")
        local = (DEPLOY / "rspamd/rspamd.conf.local").read_text()
        settings += local.replace('# token = "your submit token"', f'token = "{plug_in}"')
    (folder / "rspamd.conf").write_text(settings)
    # rspamd takes twenty seconds to compile the whole list of top-level domains.
    (folder / "domains").write_text("com\norg\nexample\n")
    (folder / "score.lua").write_text(_SCORE)
    variables = [f"--var={name}={folder}" for name in ("RUNDIR", "DBDIR", "LOGDIR", "LOCAL_CONFDIR")]
    with running(["rspamd", "--no-fork", "--insecure", f"--config={folder}/rspamd.conf", *variables], port):
        yield


class Dovecot:
    def __init__(self, folder):
        self.folder = folder
        self.doveadm = f"doveadm -c {folder}/dovecot.conf"

    @contextmanager
    def running(self, report_token):
        folder, own = self.folder, self.folder / "mailflock"
        shutil.copytree(DEPLOY / "dovecot", own)
        (folder / "homes").mkdir()
        os.chown(folder / "homes", _NOBODY, _NOBODY)
        users = [f"{user}:{{PLAIN}}secret:{_NOBODY}:{_NOBODY}::{folder}/homes/{user}\n" for user in USERS]
        (folder / "users").write_text("".join(users))
        (folder / "dovecot.conf").write_text(_DOVECOT.format(folder=folder, imap=IMAP, lmtp=LMTP))
        shipped = (own / "95-mailflock.conf").read_text()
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
