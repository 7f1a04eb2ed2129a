"""Counts the calls that a scan and a post make in mailflock's own files, and their threads.

A count does not depend on the machine or its load. The worker runs in this process, without its chores.
"""

import asyncio
import io
import sys
import tempfile
import threading
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from statistics import mean, median
from types import FrameType

import httpx

import mailflock
from benchmarks.corpus import Corpus
from benchmarks.servers import redis_server
from benchmarks.targets import Targets, heading, row
from mailflock.cli import scan_output
from mailflock.scanning import Scan
from mailflock.server.api.app import create_app
from mailflock.server.service import Service
from mailflock.server.worker import Worker

_OWN_FILES = str(Path(mailflock.__file__).parent)
_MOST_CALLS, _MOST_THREADS = 250, 2


@dataclass
class Tally:
    calls: int = 0
    """These are of mailflock's functions. A comprehension counts as one, as does each step of a generator."""
    outward: int = 0
    """These are the calls that they make of built-in functions, libraries and the kernel."""
    threads: set[int] = field(default_factory=set)


@contextmanager
def _counting() -> Iterator[list[Tally]]:
    """Counts into the last tally of the list, on this thread and on any that start meanwhile."""
    tallies = [Tally()]

    def is_ours(frame: FrameType | None) -> bool:
        return frame is not None and frame.f_code.co_filename.startswith(_OWN_FILES)

    def count(frame: FrameType, event: str, _: object) -> None:
        if event == "call" and is_ours(frame):
            tallies[-1].calls += 1
            tallies[-1].threads.add(threading.get_ident())
        elif event in ("call", "c_call"):
            tallies[-1].outward += is_ours(frame.f_back if event == "call" else frame)

    threading.setprofile(count)
    sys.setprofile(count)
    try:
        yield tallies
    finally:
        sys.setprofile(None)
        threading.setprofile(None)


def counted_scan(paths: Sequence[str]) -> Tally:
    """Returns the tally of a whole scan, without its start-up."""
    with closing(Scan(mailflock.Settings())) as scan, _counting() as tallies:
        scan_output.write_tsv(scan.read(paths), io.StringIO())
    return tallies[0]


def counted_posts(mails: Sequence[bytes], store: str) -> list[Tally]:
    async def post_all(worker: Worker) -> None:
        transport = httpx.ASGITransport(create_app(worker))
        async with httpx.AsyncClient(transport=transport, base_url="http://127.0.0.1") as client:
            for raw in mails:
                posts.append(Tally())
                (await client.post("/v1/mails", content=raw)).raise_for_status()
        posts.append(Tally())

    settings = mailflock.Settings(store=store)
    with _counting() as posts, closing(Service(settings)) as service:
        asyncio.run(post_all(Worker(settings, service)))
    return posts[1:-1]


def run(corpus: Corpus, targets: Targets) -> None:
    mails = corpus.mails("dev-trec")
    heading("Path", "Median", "Mean", "Calls outward, mean", "Threads")
    scan = counted_scan(corpus.paths("dev-trec"))
    row("`scan`", "", f"{scan.calls / len(mails):.0f}", f"{scan.outward / len(mails):.0f}", "1")
    with tempfile.TemporaryDirectory() as folder, redis_server() as redis:
        stores = {"SQLite": f"sqlite:///{folder}/window.db", "Redis": redis.url}
        by_store = {name: counted_posts(mails, store) for name, store in stores.items()}
    medians = {}
    for name, posts in by_store.items():
        calls, threads = [each.calls for each in posts], median(len(each.threads) for each in posts)
        figures = median(calls), mean(calls), mean(each.outward for each in posts), threads
        row(f"A post, with {name}", *(f"{each:.0f}" for each in figures))
        medians[name] = median(calls), threads
    aside = sum(len(each.threads) > _MOST_THREADS for each in posts)
    print(f"{aside} of {len(posts)} mails were large or had files, and so visited a reader")
    for name, (typical, threads) in medians.items():
        targets.at_most(f"{name}: calls of the median post", typical, _MOST_CALLS)
        targets.at_most(f"{name}: threads of the median post", threads, _MOST_THREADS)
