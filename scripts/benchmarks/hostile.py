"""What hostile mail costs a service whose memory is capped. Needs Linux.

PYTHONPATH=scripts .venv/bin/python -m benchmarks.hostile [NAME...]
"""

import os
import re
import resource
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from http.client import HTTPConnection
from pathlib import Path
from typing import NamedTuple

from benchmarks.hostile_mails import HOSTILE, HOSTILE_JSON
from mailflock.mail.limits import MAX_MAIL_BYTES, MAX_TEXT_BYTES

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


def main(names: list[str]) -> bool:
    print("| Mail | CPU at 16 KB | 128 KB | 6 MB | 50 MB | Growth | Slowest answer | Peak memory |")
    print("|---" * 8 + "|")
    met, makers = True, HOSTILE | HOSTILE_JSON
    for name in names or makers:
        with _service() as (pid, port):
            mails = map(makers[name], _SIZES)
            costs = [min(_cost(pid, port, raw) for _ in range(_ROUNDS)) for raw in mails]
            peak = int(re.findall(r"VmHWM:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[0]) / 1024
        cpu, slowest = [each.cpu_seconds for each in costs], max(each.seconds for each in costs)
        growth, statuses = max(cpu[1] / cpu[0], cpu[3] / cpu[2]), {each.status for each in costs}
        cells = [*(f"{each * 1000:.0f} ms" for each in cpu), f"{growth:.0f}×", f"{slowest:.2f} s"]
        print("|", " | ".join([name, *cells, f"{peak:.0f} MB"]), "|", flush=True)
        if slowest > _MOST_SECONDS or growth > _MOST_GROWTH or max(statuses) >= 500:
            print(f"{name} MISSES its targets; the statuses were {statuses}", file=sys.stderr)
            met = False
    return met


@contextmanager
def _service() -> Iterator[tuple[int, int]]:
    """Its process id and port."""
    command = [sys.executable, "-m", "mailflock", "serve", "--store", "memory", "--port", "0"]
    defaults = {name: value for name, value in os.environ.items() if not name.startswith("MAILFLOCK_")}
    with subprocess.Popen(command, env=defaults, stderr=subprocess.PIPE, text=True) as process:
        try:
            resource.prlimit(process.pid, resource.RLIMIT_DATA, (MEMORY_CAP, MEMORY_CAP))
            listening = next(line for line in process.stderr or () if "listening on" in line)
            yield process.pid, int(listening.rpartition(":")[2])
        finally:
            process.kill()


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


if __name__ == "__main__":
    sys.exit(not main(sys.argv[1:]))
