"""Whether a store stays level while its window turns over, with holds, reports, corrections and alerts."""

import sqlite3
import tempfile
from collections import Counter
from collections.abc import Callable
from contextlib import closing
from dataclasses import replace
from functools import partial
from itertools import islice
from pathlib import Path
from random import Random
from typing import NamedTuple

from benchmarks import invented, servers
from benchmarks.corpus import Corpus
from benchmarks.targets import Targets, heading, row
from mailflock.detector import Detector
from mailflock.engine.ids import stored_id
from mailflock.features.audit.trail import Author
from mailflock.features.corrections.corrections import confirm, withdraw
from mailflock.features.evidence.finding import by_id
from mailflock.features.evidence.reports import file_report
from mailflock.features.verdicts.verdicts import give, new_verdict
from mailflock.settings.loading import Settings

_WINDOW = 10_000
# The stream's common blocks are the last to reach their limit, after about seven turns.
_TURNS = 10
# Of each turn's mail, half is a flood that is held. The rest is varied, and reported.
_CORRECTIONS = 50
_OPERATOR = Author("benchmark")


class Level(NamedTuple):
    megabytes: float
    items: int
    """Rows in SQLite; keys, fields and members in Redis."""


def run(_: Corpus, targets: Targets) -> None:
    heading("Store", "Full", *(f"Turn {turn}" for turn in range(2, _TURNS + 1, 2)))
    with tempfile.TemporaryDirectory() as folder, servers.redis_server() as redis:
        file = Path(folder, "window.db")
        found = {
            "SQLite": _levels("SQLite", f"sqlite:///{file}", partial(_of_sqlite, file)),
            "Redis": _levels("Redis", redis.url, partial(_of_redis, redis)),
        }
    for name, levels in found.items():
        for figure, first, last in zip(Level._fields, levels[-3], levels[-1], strict=True):
            targets.at_most(f"{figure} in {name}, over two turns,", last / first, 1.05)


def _levels(name: str, store: str, measure: Callable[[], Level]) -> list[Level]:
    varied, flood, levels, chance = invented.varied(1), invented.of_one_campaign(), [], Random(0)
    settings = Settings(store=store, window_size=_WINDOW, alert_recipients=1)
    with Detector(settings) as detector:
        stream, corrections = detector.stream("default"), list[bytes]()
        held = stored_id([detector.submit(each) for each in islice(flood, 20)][-1].batch_id)
        give(stream, held, new_verdict("hold", _OPERATOR, None, stream.now), _OPERATOR)
        for _ in range(1 + _TURNS):
            # Each is from an account of its own, and raises an alert.
            for raw in islice(flood, _WINDOW // 2):
                envelope = replace(invented.envelope(chance), user=f"user{chance.getrandbits(40)}")
                if detector.submit(raw, envelope).action != "hold":
                    raise AssertionError("the verdict has stopped holding")
            answers = list(invented.submitted(detector, islice(varied, _WINDOW // 2)))
            for answer in answers:
                about = by_id(stream, stored_id(answer.mail_id))
                file_report(stream, about, "spam", f"user{chance.getrandbits(40)}", settings)
            for key in corrections:
                withdraw(stream, key, _OPERATOR)
            largest = Counter(each.batch_id for each in answers).most_common(_CORRECTIONS)
            corrections = [confirm(stream, stored_id(each), _OPERATOR) for each, size in largest if size > 1]
            detector.sweep()
            levels.append(measure())
    row(name, *(f"{each.megabytes:.1f} MB, {each.items:,}" for each in levels[::2]))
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
