"""What hostile mail costs a service whose memory is capped. Needs Linux."""

import resource
import time
from contextlib import closing
from http.client import HTTPConnection
from pathlib import Path
from typing import NamedTuple

from benchmarks import servers
from benchmarks.corpus import Corpus
from benchmarks.hostile_mails import HOSTILE, HOSTILE_JSON
from benchmarks.targets import Targets, heading, row
from mailflock.reading.limits import MAX_MAIL_BYTES, MAX_TEXT_BYTES

MEMORY_CAP = 2**30
_MOST_SECONDS = 1
# Up to the most text that is read, and up to the largest mail.
_SIZES = (MAX_TEXT_BYTES // 8, MAX_TEXT_BYTES, MAX_MAIL_BYTES // 8, MAX_MAIL_BYTES - 1000)
# Eight times the size may cost this much more. A square would cost 64 times as much.
_MOST_GROWTH = 16
_ROUNDS = 3


class Cost(NamedTuple):
    cpu_seconds: float
    seconds: float
    """From the last byte to the answer."""
    status: int


def run(_: Corpus, targets: Targets) -> None:
    heading("Mail", "CPU at 16 KB", "128 KB", "6 MB", "50 MB", "Growth", "Slowest answer", "Peak memory")
    slowest, growth, statuses = {}, {}, set()
    for name, make in (HOSTILE | HOSTILE_JSON).items():
        with servers.service("memory") as server:
            pid = server.process.pid
            resource.prlimit(pid, resource.RLIMIT_DATA, (MEMORY_CAP, MEMORY_CAP))
            costs = [min(_cost(pid, server.port, raw) for _ in range(_ROUNDS)) for raw in map(make, _SIZES)]
            peak = server.peak_bytes() / 2**20
        cpu, slowest[name] = [each.cpu_seconds for each in costs], max(each.seconds for each in costs)
        growth[name] = max(cpu[1] / cpu[0], cpu[3] / cpu[2])
        statuses |= {each.status for each in costs}
        cells = (f"{each * 1000:.0f} ms" for each in cpu)
        row(name, *cells, f"{growth[name]:.0f}×", f"{slowest[name]:.2f} s", f"{peak:.0f} MB")
    targets.at_most("the slowest answer, in seconds,", max(slowest.values()), _MOST_SECONDS)
    targets.at_most("the steepest growth", max(growth.values()), _MOST_GROWTH)
    targets.at_most("the highest status", max(statuses), 499)


def _cost(pid: int, port: int, raw: bytes) -> Cost:
    with closing(HTTPConnection("127.0.0.1", port, timeout=60)) as link:
        before = _cpu_seconds(pid)
        link.request(
            "POST", "/v1/mails", raw, {"Content-Type": "application/json"} if raw[:1] == b"{" else {}
        )
        sent = time.perf_counter()
        status = link.getresponse().status
        return Cost(_cpu_seconds(pid) - before, time.perf_counter() - sent, status)


def _cpu_seconds(pid: int) -> float:
    return (
        sum(int(each.read_text().split()[0]) for each in Path(f"/proc/{pid}/task").glob("*/schedstat")) / 1e9
    )
