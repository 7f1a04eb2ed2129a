"""Servers of the benchmark's own, on loopback, and what they use."""

import os
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import httpx
import psutil
import redis

from benchmarks.network import free_port

MAILFLOCK = (sys.executable, "-m", "mailflock")
_START_SECONDS = 120


@dataclass(frozen=True)
class Server:
    process: psutil.Process
    port: int

    @property
    def url(self) -> str:
        return f"http://127.0.0.1:{self.port}"

    def admin(self, timeout: float = 60) -> httpx.Client:
        """Returns a client that has the token which a service has made, and is signed in with it."""
        token = Path(self.process.cwd(), f"mailflock-{self.port}.token").read_text().strip()
        headers = {"Authorization": f"Bearer {token}", "Origin": self.url}
        signed_in = httpx.post(f"{self.url}/sign-in", data={"token": token}, headers=headers, trust_env=False)
        return httpx.Client(
            base_url=self.url, headers=headers, cookies=signed_in.cookies, timeout=timeout, trust_env=False
        )

    def cpu_seconds(self) -> float:
        return sum(sum(each.cpu_times()[:2]) for each in family(self.process))

    def megabytes(self) -> float:
        return megabytes(self.process)

    def peak_bytes(self) -> int:
        """Returns the most memory that the process has used, without its children."""
        status = Path(f"/proc/{self.process.pid}/status").read_text()
        return 1024 * int(status.partition("VmHWM:")[2].split()[0])


@dataclass(frozen=True)
class Redis(Server):
    @property
    def url(self) -> str:
        return f"redis://127.0.0.1:{self.port}"

    def client(self) -> redis.Redis:
        return redis.Redis("127.0.0.1", self.port)

    def used_bytes(self) -> int:
        with self.client() as client:
            return int(client.info("memory")["used_memory"])


def family(process: psutil.Process) -> list[psutil.Process]:
    return [process, *process.children(recursive=True)]


def megabytes(process: psutil.Process) -> float:
    """Returns the memory of a process with its children. A page that several share counts once."""
    return float(sum(each.memory_full_info().pss for each in family(process))) / 2**20


def environment(settings: Mapping[str, object]) -> dict[str, str]:
    """Returns the environment with these of mailflock's settings, and no others."""
    kept = {name: value for name, value in os.environ.items() if not name.startswith("MAILFLOCK_")}
    return kept | {f"MAILFLOCK_{name.upper()}": str(value) for name, value in settings.items()}


@contextmanager
def running(command: Sequence[str], port: int, /, **settings: object) -> Iterator[psutil.Process]:
    """Runs a command in a folder of its own, and gives its process once it listens on the port."""
    with tempfile.TemporaryDirectory() as folder, Path(folder, "log").open("wb") as log:
        variables = environment(settings)
        with subprocess.Popen(command, cwd=folder, env=variables, stdout=log, stderr=log) as process:
            try:
                deadline = time.monotonic() + _START_SECONDS
                while not _is_listening(port):
                    if process.poll() is not None or time.monotonic() > deadline:
                        raise OSError(f"{command[0]} did not start:\n{Path(log.name).read_text()}")
                    time.sleep(0.05)
                yield psutil.Process(process.pid)
            finally:
                process.terminate()


@contextmanager
def redis_server(*options: str) -> Iterator[Redis]:
    port = free_port()
    command = ["redis-server", "--bind", "127.0.0.1", "--port", str(port), "--save", "", *options]
    with running(command, port) as process:
        yield Redis(process, port)


@contextmanager
def service(store: str, **settings: object) -> Iterator[Server]:
    port = free_port()
    with running([*MAILFLOCK, "serve"], port, store=store, port=port, **settings) as process:
        server = Server(process, port)
        httpx.get(f"{server.url}/readyz", trust_env=False, timeout=_START_SECONDS).raise_for_status()
        yield server


def _is_listening(port: int) -> bool:
    with socket.socket() as probe:
        return not probe.connect_ex(("127.0.0.1", port))
