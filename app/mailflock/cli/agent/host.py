"""A mail host, which claims its work from the service, does it, and reports."""

import fcntl
import os
import shlex
import shutil
import socket
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any

from mailflock.cli.agent import hold_queue, mailboxes
from mailflock.cli.agent.reporting import Job, Report, Reporter
from mailflock.cli.programs import postfix
from mailflock.cli.programs.running import CommandError
from mailflock.cli.remote.client import Client
from mailflock.errors import InputError
from mailflock.settings import Settings
from mailflock.settings.agent import Program


def name_here(settings: Settings) -> str:
    return settings.agent_name or socket.gethostname().lower()


def programs_here(settings: Settings) -> list[Program]:
    """Returns the programs that the settings name, or else those that this user can run here."""
    if settings.agent_programs:
        return list(dict.fromkeys(settings.agent_programs))
    is_root = not os.geteuid()
    found: dict[Program, object] = {
        "postfix": is_root and shutil.which("postsuper"),
        "dovecot": shlex.split(settings.doveadm) != ["doveadm"] or (is_root and shutil.which("doveadm")),
    }
    return [name for name in found if found[name]]


class Host:
    def __init__(self, client: Client, settings: Settings, programs: Sequence[Program]) -> None:
        self.client, self.settings, self.programs = client, settings, programs
        self.name = name_here(settings)
        self.reporter = Reporter(client, self.name)

    @cached_property
    def facts(self) -> dict[str, Any]:
        server = postfix.setting("myhostname") if "postfix" in self.programs else ""
        return {"host": self.name, "programs": self.programs, "server": server}

    @contextmanager
    def turn(self) -> Iterator[None]:
        """Waits until no other process works on this host's mail, and keeps them from it meanwhile."""
        folder = Path(self.settings.agent_lock_folder)
        try:
            folder.mkdir(0o700, exist_ok=True)
            lock = os.open(folder / "agent.lock", os.O_CREAT | os.O_RDONLY | os.O_NOFOLLOW, 0o600)
        except OSError as error:
            raise InputError(f"cannot lock in {folder}: {error.strerror}; see agent_lock_folder") from error
        try:
            fcntl.flock(lock, fcntl.LOCK_EX)
            os.set_inheritable(lock, True)
            yield
        finally:
            os.close(lock)

    def work(self, **claim: object) -> Any:
        """Claims some work and does it, and returns the claim's answer. It must be this process's turn."""
        claimed = self.client.ask("POST", "agent", "claims", body=self.facts | claim).json()
        for task in ("release", "delete", "recall", "restore"):
            if jobs := [each for each in claimed["jobs"] if each["task"] == task]:
                self._do(task, jobs)
        return claimed

    def _do(self, task: str, jobs: list[Job]) -> None:
        try:
            if task == "recall":
                mailboxes.recall(jobs, self.settings, self.reporter)
            elif task == "restore":
                mailboxes.restore(jobs, self.settings, self.reporter)
            else:
                hold_queue.work_on(jobs, self.reporter)
        except (CommandError, OSError) as error:
            self.reporter.send([Report(each, "failed", str(error)) for each in jobs])
