"""Debian's rspamd as a batch detector: it checks each mail's fuzzy hashes, and then adds them to Redis."""

import json
import os
import shutil
import socket
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path

from benchmarks.clients import Route
from benchmarks.network import PrivateNetwork
from benchmarks.servers import Redis, Server, redis_server, running

CHECK = Route(11333, "/checkv2")
_HERE = Path(__file__).parent


@dataclass(frozen=True)
class Rspamd:
    server: Server
    store: Redis
    folder: str

    def store_what_waits(self) -> None:
        with socket.socket(socket.AF_UNIX) as control:
            control.connect(f"{self.folder}/control")
            control.sendall(b"GET /fuzzysync HTTP/1.0\r\n\r\n")
            control.recv(4096)


def what_is_missing() -> str | None:
    if not shutil.which("rspamd"):
        return "rspamd on the PATH"
    return "root, for a network namespace" if os.geteuid() else None


@contextmanager
def private_rspamd() -> Iterator[Rspamd]:
    """Starts rspamd, and keeps this thread and those that it starts in a network that has nothing else."""
    # Compiling its patterns takes rspamd many seconds, so they are kept between runs.
    cache = Path.home() / ".cache" / "mailflock-benchmark"
    cache.mkdir(parents=True, exist_ok=True)
    with (
        closing(PrivateNetwork()) as network,
        network.entered(),
        tempfile.TemporaryDirectory() as folder,
        redis_server() as store,
    ):
        variables = dict.fromkeys(("RUNDIR", "DBDIR", "LOGDIR", "LOCAL_CONFDIR"), folder)
        variables |= {"CACHE": str(cache), "SCRIPT": str(_HERE / "learn.lua"), "REDIS_PORT": str(store.port)}
        command = ["rspamd", "--no-fork", "--insecure", f"--config={_HERE / 'rspamd.conf'}"]
        command += [f"--var={name}={value}" for name, value in variables.items()]
        with running(command, CHECK.port) as process:
            CHECK.post_once(b"Subject: first\n\n")
            time.sleep(1)
            yield Rspamd(Server(process, CHECK.port), store, folder)


def batches(mails: Sequence[bytes]) -> list[int]:
    """Returns each mail's batch, which is that of its likeliest hit, and of equals that of a text."""
    found: list[int] = []
    batch_with: dict[str, int] = {}
    with private_rspamd() as rspamd, rspamd.store.client() as store, closing(CHECK.connect()) as link:
        for raw in mails:
            revision = store.get("fuzzylocal")
            link.request("POST", CHECK.path, raw, {"Digests": "yes"})
            answer = json.loads(link.getresponse().read().decode(errors="replace"))
            hits = [each.split(":") for each in answer["symbols"].get("KNOWN", {}).get("options", ())]
            best = max(hits, key=lambda hit: (float(hit[2]), hit[3] == "txt"), default=None)
            found.append(batch_with[best[1]] if best else len(found))
            digests = answer["messages"].get("digests", "").split()
            batch_with = dict.fromkeys(digests, found[-1]) | batch_with
            # rspamd stores hashes only now and then, and the next mail has to find these.
            deadline = time.monotonic() + 10
            while digests and store.get("fuzzylocal") == revision:
                if time.monotonic() > deadline:
                    raise TimeoutError("rspamd does not store its hashes")
                rspamd.store_what_waits()
                time.sleep(0.001)
    return found
