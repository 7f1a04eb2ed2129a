"""Counts the Python calls of a single post, in mailflock's own files, and the threads that make them.

A count does not depend on the machine or its load. The worker runs in this process, without its chores.
"""

import asyncio
import statistics
import sys
import tempfile
import threading
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from types import FrameType

import httpx

import mailflock
from benchmarks.corpus import Corpus
from benchmarks.servers import redis_server
from benchmarks.targets import Targets
from mailflock.server.api.app import create_app
from mailflock.server.service import Service
from mailflock.server.worker import Worker

_OWN_FILES = str(Path(mailflock.__file__).parent)
_MOST_CALLS, _MOST_THREADS = 250, 2


@dataclass
class Post:
    calls: Counter[tuple[str, str]] = field(default_factory=Counter)
    """By file and function. A comprehension counts as a call, and so does each step of a generator."""
    threads: set[int] = field(default_factory=set)


def counted_posts(mails: Sequence[bytes], store: str) -> list[Post]:
    posts = [Post()]

    def count(frame: FrameType, event: str, _: object) -> None:
        if event == "call" and (file := frame.f_code.co_filename).startswith(_OWN_FILES):
            posts[-1].calls[file.removeprefix(_OWN_FILES), frame.f_code.co_qualname] += 1
            posts[-1].threads.add(threading.get_ident())

    async def post_all(worker: Worker) -> None:
        transport = httpx.ASGITransport(create_app(worker))
        async with httpx.AsyncClient(transport=transport, base_url="http://127.0.0.1") as client:
            for raw in mails:
                posts.append(Post())
                (await client.post("/v1/mails", content=raw)).raise_for_status()
        posts.append(Post())

    settings = mailflock.Settings(store=store)
    threading.setprofile(count)
    sys.setprofile(count)
    service = Service(settings)
    try:
        asyncio.run(post_all(Worker(settings, service)))
    finally:
        sys.setprofile(None)
        threading.setprofile(None)
        service.close()
    return posts[1:-1]


def run(corpus: Corpus, targets: Targets) -> None:
    mails = corpus.mails("dev-trec")
    with tempfile.TemporaryDirectory() as folder, redis_server() as redis:
        for name, store in (("SQLite", f"sqlite:///{folder}/window.db"), ("Redis", redis.url)):
            posts = counted_posts(mails, store)
            calls, threads = [each.calls.total() for each in posts], [len(each.threads) for each in posts]
            files = statistics.median(len({file for file, _ in each.calls}) for each in posts)
            aside = sum(each > _MOST_THREADS for each in threads)
            print(f"{name}: mean of {statistics.mean(calls):.0f} calls a post, median of {files:.0f} files")
            print(f"{name}: {aside} of {len(posts)} mails were large or had files, and so visited a reader")
            targets.at_most(f"{name}: calls of the median post", statistics.median(calls), _MOST_CALLS)
            targets.at_most(f"{name}: threads of the median post", statistics.median(threads), _MOST_THREADS)
