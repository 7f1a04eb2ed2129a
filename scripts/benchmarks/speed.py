"""CPU time, throughput, latency and memory of each way into mailflock, beside rspamd's."""

import resource
import subprocess
import sys
import tempfile
import threading
import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path
from random import Random
from statistics import median, quantiles
from typing import NamedTuple

import psutil

from benchmarks import floor, rspamd, servers
from benchmarks.clients import CLIENTS, Route, in_bulk
from benchmarks.corpus import Corpus
from benchmarks.servers import Redis, Server
from benchmarks.targets import Targets, heading, row
from mailflock.learning.synthetic.mailer import Draft, Mailer

_STREAMS = ("dev-trec", "dev-list-2022")
_ROUNDS = 5
_RSPAMD, _SCAN, _BULK, _SINGLE = "rspamd", "`scan`", "Bulk posts", "Single posts"
# rspamd's CPU time over ours.
_RATIOS = {_SCAN: 2, _BULK: 1.5, _SINGLE: 1}
# It grows to 25 MB in base64.
_LARGE_FILE_BYTES = 18_500_000


class Cost(NamedTuple):
    cpu_ms: float
    """A mail, with Redis's."""
    redis_ms: float
    rate: float
    megabytes: float


def run(corpus: Corpus, targets: Targets) -> None:
    if missing := rspamd.what_is_missing():
        raise SystemExit(f"the speed is measured beside rspamd's, which needs {missing}")
    print(f"\nPython {sys.version.split()[0]}")
    heading(
        "Stream", "Path", "CPU a mail", "Of that, Redis", "rspamd's over this", "Mails a second", "Memory"
    )
    costs = {stream: _costs(corpus, stream) for stream in (*_STREAMS, "trec-long")}
    heading("Stream", "The libraries alone: parsing", "Serving a post")
    for stream in _STREAMS:
        mails = corpus.mails(stream)
        least = (median(each(mails) for _ in range(3)) for each in (floor.parsing_ms, floor.serving_ms))
        row(stream, *(f"{each:.2f} ms" for each in least))
    heading("Stream", "Path", "Mails a second", "Median", "99th percentile", "Slowest")
    slow = {stream: _latencies(stream, corpus.mails(stream), costs[stream]) for stream in _STREAMS}
    for stream in _STREAMS:
        for path, ratio in _RATIOS.items():
            targets.at_least(f"the ratio of {path} on {stream}", _ratio(costs[stream], path), ratio)
        targets.at_most(f"the 99th percentile on {stream}, in ms,", slow[stream], 20)
    targets.at_least("the ratio of `scan` on trec-long", _ratio(costs["trec-long"], _SCAN), 1)
    targets.at_most("its memory in MB", max(each.megabytes for each in costs["trec-long"][_SCAN]), 400)


def _costs(corpus: Corpus, stream: str) -> dict[str, list[Cost]]:
    """Measures each path in alternating rounds, as a shared machine's speed drifts."""
    mails, costs = corpus.mails(stream), defaultdict(list)
    for _ in range(_ROUNDS):
        with rspamd.private_rspamd() as peer:
            costs[_RSPAMD].append(posting(rspamd.CHECK, peer.server, peer.store, mails))
        costs[_SCAN].append(_scanning(corpus.list_file(stream)))
        for path in (_BULK, _SINGLE) if stream in _STREAMS else ():
            with _mailflock() as (server, store):
                route = Route(server.port, "/v1/mails/bulk" if path == _BULK else "/v1/mails")
                costs[path].append(posting(route, server, store, mails))
    for path, rounds in costs.items():
        cpu, in_redis, rate, megabytes = map(median, zip(*rounds, strict=True))
        cells = f"{cpu:.2f} ms", f"{in_redis:.2f} ms" if in_redis else "", f"{_ratio(costs, path):.2f}"
        row(stream, path, *cells, f"{rate:,.0f}", f"{megabytes:.0f} MB")
    return costs


def _ratio(costs: dict[str, list[Cost]], path: str) -> float:
    return median(peer.cpu_ms / own.cpu_ms for peer, own in zip(costs[_RSPAMD], costs[path], strict=True))


def posting(route: Route, server: Server, store: Redis, mails: Sequence[bytes]) -> Cost:
    bodies, clients = (in_bulk(mails), 1) if route.path.endswith("/bulk") else (mails, CLIENTS)
    in_server, in_redis, start = server.cpu_seconds(), store.cpu_seconds(), time.perf_counter()
    route.post_all(bodies, clients)
    rate = len(mails) / (time.perf_counter() - start)
    time.sleep(0.3)  # rspamd stores its last hashes after it has answered.
    in_server, in_redis = server.cpu_seconds() - in_server, store.cpu_seconds() - in_redis
    each = 1000 / len(mails)
    return Cost((in_server + in_redis) * each, in_redis * each, rate, server.megabytes() + store.megabytes())


def _scanning(list_file: Path) -> Cost:
    """Returns a scan's cost without start-up, which is what a scan of the first mail alone takes."""
    names = list_file.read_text().splitlines()
    with tempfile.NamedTemporaryFile("w") as first:
        print(names[0], file=first, flush=True)
        start_cpu, start_seconds, _ = _scan(Path(first.name))
    cpu, seconds, peak = _scan(list_file)
    mails = len(names) - 1
    return Cost((cpu - start_cpu) * 1000 / mails, 0, mails / (seconds - start_seconds), peak)


def _scan(list_file: Path) -> tuple[float, float, float]:
    """Returns a scan's seconds of CPU and of time, and its most megabytes."""
    command = [*servers.MAILFLOCK, "scan", "--format", "tsv", "--files-from", str(list_file)]
    before, start, peak = _children_seconds(), time.perf_counter(), 0.0
    with psutil.Popen(
        command, env=servers.environment({}), stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
    ) as process:
        while True:
            with suppress(psutil.Error):
                peak = max(peak, servers.megabytes(process))
            with suppress(psutil.TimeoutExpired):
                if process.wait(0.1):
                    raise OSError("the scan failed")
                break
    return _children_seconds() - before, time.perf_counter() - start, peak


def _children_seconds() -> float:
    used = resource.getrusage(resource.RUSAGE_CHILDREN)
    return used.ru_utime + used.ru_stime


def _latencies(stream: str, mails: Sequence[bytes], costs: dict[str, list[Cost]]) -> float:
    """Measures each server at half of its own full load, and returns our 99th percentile."""

    def show(path: str, route: Route, full: list[Cost]) -> float:
        rate = median(each.rate for each in full) / 2
        times = route.post_all(mails, CLIENTS, rate)
        figures = median(times), quantiles(times, n=100)[-1], max(times)
        row(stream, path, f"{rate:.0f}", *(f"{each:.1f} ms" for each in figures))
        return figures[1]

    with rspamd.private_rspamd():
        show(_RSPAMD, rspamd.CHECK, costs[_RSPAMD])
    with _mailflock() as (server, _):
        slow = show(_SINGLE, Route(server.port, "/v1/mails"), costs[_SINGLE])
    with _mailflock() as (server, _), _large_mails(route := Route(server.port, "/v1/mails")):
        show(f"{_SINGLE}, and a 25 MB mail every 2 s", route, costs[_SINGLE])
    return slow


@contextmanager
def _large_mails(route: Route) -> Iterator[None]:
    chance, done = Random(0), threading.Event()
    files = [("application/pdf", chance.randbytes(_LARGE_FILE_BYTES))]
    raw = Mailer(chance, "plain", 0).write(chance, Draft("scanner@example.org", "Scan", ["Attached."], files))

    def keep_posting() -> None:
        while not done.wait(2):
            route.post_once(raw)

    with ThreadPoolExecutor(1) as pool:
        posted = pool.submit(keep_posting)
        try:
            yield
        finally:
            done.set()
        posted.result()


@contextmanager
def _mailflock() -> Iterator[tuple[Server, Redis]]:
    with servers.redis_server() as store, servers.service(store.url) as server:
        Route(server.port, "/v1/mails").post_once(b"From: first@example.org\n\n")
        yield server, store
