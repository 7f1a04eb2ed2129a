"""Sends each mail to one Postfix twice: through the milter, and past it."""

import os
import re
import smtplib
import socket
import subprocess
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import httpx

from benchmarks.milter.postfix import private_postfix

# The network is private, so no port is taken.
_PLAIN, _FILTERED, _MILTER, _HTTP, _REDIS = 2525, 2526, 8424, 8425, 6379
_START_SECONDS = 60


@dataclass(frozen=True)
class Times:
    """Milliseconds for each mail, from connecting to the answer to its last line."""

    plain: list[float]
    filtered: list[float]

    @property
    def added(self) -> list[float]:
        return [through - past for through, past in zip(self.filtered, self.plain, strict=True)]


def times(paths: Sequence[str], *, over_tcp: bool) -> Times:
    """A new connection for each mail, which costs the milter most. The store is Redis."""
    address = f"inet:127.0.0.1:{_MILTER}" if over_tcp else "unix:milter.sock"
    servers = {_PLAIN: "", _FILTERED: f"-o smtpd_milters={address}"}
    with private_postfix("local_header_rewrite_clients =\n", servers) as postfix, postfix.network.entered():
        listen = address if over_tcp else f"unix:{postfix.folder}/queue/milter.sock"
        redis = ["redis-server", "--bind", "127.0.0.1", "--save", "", "--appendonly", "yes"]
        serve = [
            sys.executable,
            "-m",
            "mailflock",
            "serve",
            "--store",
            "redis://127.0.0.1",
            "--milter",
            listen,
        ]
        with _running(redis, _REDIS, postfix.folder), _running(serve, _HTTP, postfix.folder):
            httpx.get(f"http://127.0.0.1:{_HTTP}/readyz", trust_env=False, timeout=_START_SECONDS)
            taken: dict[int, list[float]] = {_PLAIN: [], _FILTERED: []}
            for number, path in enumerate(paths):
                raw = re.sub(rb"\r?\n", b"\r\n", re.sub(rb"\AFrom .*\n", b"", Path(path).read_bytes()))
                # Each goes first in turn, as the second meets a Postfix that is still busy with the first.
                for port in sorted(taken, reverse=bool(number % 2)):
                    taken[port].append(_send(port, raw, f"reader{number}@example.org"))
            _check_all_were_scanned(len(paths))
    return Times(taken[_PLAIN], taken[_FILTERED])


def _send(port: int, raw: bytes, recipient: str) -> float:
    started = time.perf_counter()
    with smtplib.SMTP("127.0.0.1", port, "client.example.org") as client:
        client.sendmail("sender@example.org", [recipient], raw)
        return (time.perf_counter() - started) * 1000


def _check_all_were_scanned(mails: int) -> None:
    metrics = httpx.get(f"http://127.0.0.1:{_HTTP}/metrics", trust_env=False).text
    if f'mailflock_window_mails{{stream="default"}} {mails}.0' not in metrics:
        raise RuntimeError(f"the milter did not scan all {mails:,} mails:\n{metrics}")


@contextmanager
def _running(command: list[str], port: int, folder: Path) -> Iterator[None]:
    variables = {name: value for name, value in os.environ.items() if not name.startswith("MAILFLOCK_")}
    variables["MAILFLOCK_MILTER_SOCKET_GROUP"] = "postfix"
    with (
        (folder / f"{port}.log").open("wb") as log,
        subprocess.Popen(command, cwd=folder, env=variables, stdout=log, stderr=log) as process,
    ):
        try:
            _wait_for(port)
            yield
        finally:
            process.terminate()


def _wait_for(port: int) -> None:
    deadline = time.monotonic() + _START_SECONDS
    while time.monotonic() < deadline:
        with socket.socket() as probe:
            if not probe.connect_ex(("127.0.0.1", port)):
                return
        time.sleep(0.05)
    raise TimeoutError(f"nothing listens on port {port}")
