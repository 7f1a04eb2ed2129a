"""Whether a store stays level while its window turns over."""

import sqlite3
import tempfile
from collections import deque
from collections.abc import Callable
from contextlib import closing
from functools import partial
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from benchmarks import invented, servers
from benchmarks.corpus import Corpus
from benchmarks.targets import Targets, heading, row
from mailflock import Detector, Settings

_WINDOW = 10_000
_TURNS = 4


class Level(NamedTuple):
    megabytes: float
    items: int
    """Rows in SQLite; keys, fields and members in Redis."""


def run(_: Corpus, targets: Targets) -> None:
    heading("Store", "Full", *(f"Turn {turn}" for turn in range(1, _TURNS + 1)))
    with tempfile.TemporaryDirectory() as folder, servers.redis_server() as redis:
        file = Path(folder, "window.db")
        found = {
            "SQLite": _levels("SQLite", f"sqlite:///{file}", partial(_of_sqlite, file)),
            "Redis": _levels("Redis", redis.url, partial(_of_redis, redis)),
        }
    for name, levels in found.items():
        for figure, first, last in zip(Level._fields, levels[1], levels[-1], strict=True):
            targets.at_most(f"{figure} in {name}, last turn over first,", last / first, 1.05)


def _levels(name: str, store: str, measure: Callable[[], Level]) -> list[Level]:
    supply, levels = invented.varied(1), []
    with Detector(Settings(store=store, window_size=_WINDOW)) as detector:
        for _ in range(1 + _TURNS):
            deque(invented.submitted(detector, islice(supply, _WINDOW)), maxlen=0)
            levels.append(measure())
    row(name, *(f"{each.megabytes:.1f} MB, {each.items:,}" for each in levels))
    return levels


def _of_sqlite(file: Path) -> Level:
    with closing(sqlite3.connect(file)) as database:
        tables = database.execute("SELECT name FROM sqlite_schema WHERE type = 'table'").fetchall()
        rows = sum(database.execute(f"SELECT count(*) FROM {name}").fetchone()[0] for (name,) in tables)
    return Level(sum(each.stat().st_size for each in file.parent.iterdir()) / 2**20, rows)


def _of_redis(redis: servers.Redis) -> Level:
    with redis.client() as client:
        hashes = sum(1 + client.hlen(key) for key in set(client.scan_iter(_type="hash")))
        sets = sum(1 + client.zcard(key) for key in set(client.scan_iter(_type="zset")))
    return Level(redis.used_bytes() / 2**20, hashes + sets)
