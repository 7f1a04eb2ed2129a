"""A private instance of Postfix, for the benchmark and the tests. It leaves the system's own alone."""

import os
import re
import shutil
import subprocess
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path

from benchmarks.network import PrivateNetwork

_NOBODY = 65534
_MAIN = """\
compatibility_level = 3.6
myhostname = mx.example.net
mydestination =
mynetworks = 127.0.0.0/8
inet_interfaces = 127.0.0.1
inet_protocols = ipv4
queue_directory = {folder}/queue
data_directory = {folder}/data
maillog_file = {folder}/log
maillog_file_prefixes = {folder}
alias_maps =
alias_database =
default_transport = discard
relay_transport = discard
virtual_mailbox_domains = example.net
virtual_mailbox_base = {folder}/delivered
virtual_mailbox_maps = static:inbox/
virtual_uid_maps = static:{nobody}
virtual_gid_maps = static:{nobody}
smtpd_authorized_xclient_hosts = 127.0.0.0/8
smtpd_peername_lookup = no
smtp_dns_support_level = disabled
in_flow_delay = 0
"""
_SERVICES = """\
pickup unix n - n 1 1 pickup
cleanup unix n - n - 0 cleanup
qmgr unix n - n 300 1 qmgr
rewrite unix - - n - - trivial-rewrite
bounce unix - - n - 0 bounce
defer unix - - n - 0 bounce
trace unix - - n - 0 bounce
flush unix n - n 1000? 0 flush
proxymap unix - - n - - proxymap
showq unix n - n - - showq
error unix - - n - - error
retry unix - - n - - error
discard unix - - n - - discard
virtual unix - n n - - virtual
smtp unix - - n - - smtp
anvil unix - - n - 1 anvil
scache unix - - n - 1 scache
postlog unix-dgram n - n - 1 postlogd
"""


@dataclass(frozen=True)
class Postfix:
    folder: Path
    network: PrivateNetwork

    def run(self, program: str, *arguments: str, stdin: str = "") -> str:
        """Runs one of Postfix's commands on this instance, and returns its output."""
        variables = os.environ | {"MAIL_CONFIG": str(self.folder / "config")}
        done = subprocess.run(
            [program, *arguments], env=variables, input=stdin, capture_output=True, text=True
        )
        if done.returncode:
            raise OSError(f"{program} failed: {done.stderr}{self.log}")
        return done.stdout

    @property
    def log(self) -> str:
        path = self.folder / "log"
        return path.read_text(errors="replace") if path.exists() else ""


def what_is_missing() -> str | None:
    if os.geteuid():
        return "root, to start Postfix"
    if missing := [name for name in ("postfix", "ip") if not shutil.which(name)]:
        return f"{missing[0]} on the PATH"
    try:
        PrivateNetwork().close()
    except OSError as error:
        return f"a network namespace ({error})"
    return None


@contextmanager
def private_postfix(settings: str, servers: Mapping[int, str], services: str = "") -> Iterator[Postfix]:
    """Takes lines for main.cf, the options of the SMTP server on each port, and lines for master.cf."""
    with tempfile.TemporaryDirectory(prefix="postfix-") as name, closing(PrivateNetwork()) as network:
        postfix = Postfix(Path(name), network)
        _lay_out(postfix.folder, settings, servers, services)
        with network.entered():
            postfix.run("postfix", "start")
        try:
            yield postfix
        finally:
            postfix.run("postfix", "stop")


def _lay_out(folder: Path, settings: str, servers: Mapping[int, str], services: str) -> None:
    for name in (".", "config", "queue", "delivered"):
        (folder / name).mkdir(exist_ok=True)
        (folder / name).chmod(0o755)
    os.chown(folder / "delivered", _NOBODY, _NOBODY)
    listeners = [f"127.0.0.1:{port} inet n - y - - smtpd {options}\n" for port, options in servers.items()]
    for name, text in (
        ("main.cf", _MAIN.format(folder=folder, nobody=_NOBODY) + settings),
        ("master.cf", _SERVICES + "".join(listeners) + services + "\n"),
    ):
        (folder / "config" / name).write_text(text)
        # Postfix waits for a file that has only just been written to settle.
        os.utime(folder / "config" / name, (0, 0))


def on_the_wire(mail: bytes) -> bytes:
    return re.sub(rb"\r?\n", b"\r\n", re.sub(rb"\AFrom .*\n", b"", mail))
