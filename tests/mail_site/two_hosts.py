"""A service with Redis, and two mail hosts with Postfix, Dovecot and an agent. Each has a network of its own.

The three networks are joined to each other, and to nothing else.
"""

import os
import re
import shutil
import subprocess
import tempfile
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

from benchmarks.milter.postfix import private_postfix
from benchmarks.network import PrivateNetwork
from mail_site import dovecot as dovecots
from milter import smtp
from servers import MAILFLOCK, RedisServer, Service, environment, wait_for

ROOT = Path(__file__).parents[2]
TOKENS = {f"{role}_token": f"the-{role}-token" for role in ("admin", "agent", "helpdesk", "report")}
POSTMASTER = dovecots.USERS[0]
_SMTP, _ALERTS = 2525, 2526
_SETTINGS = f"""
host = "0.0.0.0"
milter = "0.0.0.0:8424"
milter_clients = ["10.9.0.0/16"]
milter_deadline = "8s"
store_timeout = "8s"
alert_to = ["{POSTMASTER}"]
alert_smtp = "10.9.1.2:{_ALERTS}"
"""
# It runs the real program. A test can have it wait before or after one step, to kill something just then.
_WRAPPER = """#!/bin/sh
wait_at() {{
  case " $* " in *" $(cat {folder}/$1 2>/dev/null || echo never) "*)
    mv {folder}/$1 {folder}/waiting
    while [ -e {folder}/waiting ]; do sleep 0.02; done
  esac
}}
wait_at before {name} "$@"
{program} "$@"
status=$?
wait_at after {name} "$@"
exit $status
"""


class MailHost:
    def __init__(self, number, hub, folder, running):
        self.name, self.folder, self.agent = f"mx{number}", folder / f"mx{number}", None
        self.users, self._hub = dovecots.USERS[6 * number - 6 : 6 * number], f"10.9.{number}.1"
        documented = re.search(r"```ini\n(.*?)```", (ROOT / "docs/postfix.md").read_text(), re.DOTALL)[1]
        main = documented.replace("127.0.0.1", self._hub) + (
            f"myhostname = {self.name}.example.org\nrelay_domains = example.org\n"
            "local_header_rewrite_clients =\n"
            f"transport_maps = inline:{{example.org=lmtp:inet:127.0.0.1:{dovecots.LMTP}}}\n"
        )
        services = f"lmtp unix - - n - - lmtp\n0.0.0.0:{_ALERTS} inet n - n - - smtpd"
        self.postfix = running.enter_context(private_postfix(main, {_SMTP: ""}, services))
        self.inside = self.postfix.network.entered
        hub.join(self.postfix.network, self.name, f"{self._hub}/24", f"10.9.{number}.2/24")

        self.dovecot = dovecot = dovecots.Dovecot(self.folder)
        dovecot.lay_out()
        users = (self.folder / "users").read_text().splitlines(keepends=True)
        (self.folder / "users").write_text(
            "".join(each for each in users if each.split(":")[0] in self.users)
        )
        dovecot.report_to(8425, TOKENS["report_token"], self._hub)
        subprocess.run([self.folder / "mailflock/enable"], check=True, stdout=subprocess.DEVNULL)
        with self.inside():
            running.enter_context(dovecot.started())

        (self.folder / "bin").mkdir()
        for name in ("postcat", "postsuper", "doveadm"):
            wrapper = self.folder / "bin" / name
            wrapper.write_text(_WRAPPER.format(folder=self.folder, name=name, program=shutil.which(name)))
            wrapper.chmod(0o755)
        running.callback(self.go_on)
        running.callback(self.kill_agent)

    def start_agent(self):
        variables = {
            "url": f"http://{self._hub}:8425",
            "agent_token": TOKENS["agent_token"],
            "agent_name": self.name,
            "agent_lock_folder": self.folder,
            "doveadm": self.dovecot.doveadm,
            "MAIL_CONFIG": self.postfix.folder / "config",
            "PATH": f"{self.folder}/bin:{os.environ['PATH']}",
        }
        with self.inside(), (self.folder / "agent.log").open("a") as log:
            self.agent = subprocess.Popen([*MAILFLOCK, "agent"], env=environment(variables), stderr=log)

    def kill_agent(self):
        if self.agent:
            self.agent.kill()
            self.agent.wait()

    @property
    def agent_log(self):
        return (self.folder / "agent.log").read_text()

    def stop_at(self, when, words):
        """Has the next command with these words wait, `before` or `after` it runs."""
        (self.folder / when).write_text(words)

    def wait_until_stopped(self):
        wait_for((self.folder / "waiting").exists, 60)

    def go_on(self):
        (self.folder / "waiting").unlink(missing_ok=True)

    def send(self, raw, user):
        with self.inside():
            return smtp.queued(smtp.offer(raw, _SMTP, "sender@example.com", [user]))

    def report(self, user, text):
        with self.inside():
            self.dovecot.move(user, text)

    def mails(self, user, folder=""):
        """Reads the files, which is quick enough to wait on."""
        maildir = self.folder / "homes" / user / "Maildir" / (folder and f".{folder}")
        try:
            return [each.read_bytes() for each in [*maildir.glob("new/*"), *maildir.glob("cur/*")]]
        except FileNotFoundError:  # It has just been moved.
            return self.mails(user, folder)


class Site:
    def __init__(self, folder, running):
        self.folder, self.network, self.service = (
            folder,
            running.enter_context(closing(PrivateNetwork())),
            None,
        )
        running.enter_context(self.network.entered())
        self.redis = RedisServer(folder)
        self.redis.start()
        running.callback(self.redis.kill)
        rules = (ROOT / "deploy/rules.toml").read_text().replace("observe = true", "")
        (folder / "settings.toml").write_text(_SETTINGS + rules)
        self.hosts = [MailHost(number, self.network, folder, running) for number in (1, 2)]
        running.callback(lambda: self.service and self.service.stop())

    def start_service(self):
        if self.service:
            self.service.stop()
        flags = ["--config", "settings.toml", "--port", "8425", "--store", self.redis.url]
        self.service = Service(self.folder, flags, TOKENS)
        self.service.headers["Authorization"] = f"Bearer {TOKENS['admin_token']}"
        wait_for(lambda: self.service.get("/readyz").is_success)

    def host_of(self, user):
        return next(each for each in self.hosts if user in each.users)


@contextmanager
def two_hosts():
    """Puts this thread in the service's network, from which it has no shell on the mail hosts."""
    with ExitStack() as running:
        folder = Path(running.enter_context(tempfile.TemporaryDirectory()))
        folder.chmod(0o755)
        site = Site(folder, running)
        for host in site.hosts:
            host.start_agent()
        site.start_service()
        try:
            yield site
        finally:  # pytest shows this only if the test has failed.
            print(site.service.log[-3000:], *(each.agent_log[-3000:] for each in site.hosts), sep="\n---\n")
