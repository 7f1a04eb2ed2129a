"""Copies of the stores that earlier releases wrote, and all that such a copy holds."""

import json
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import redis

from servers import RedisServer

FIRST, SECOND = (Path(__file__).with_name(name) for name in ("format-1", "format-1-43e3d73"))
RELEASED = sorted(Path(__file__).parent.glob("format-*"))


def facts(folder, kind):
    return json.loads((folder / f"{kind}-facts.json").read_text())


def redis_with(dump, folder):
    """Starts a Redis on a copy of a dump. It reads one only as the start of its append-only file."""
    (files := folder / "appendonlydir").mkdir()
    shutil.copy(dump, files / "base.rdb")
    (files / "appendonly.aof.manifest").write_text("file base.rdb seq 1 type b\n")
    server = RedisServer(folder)
    server.start()
    return server


def contents(url):
    """Returns every row or key of a store, read without mailflock."""
    if url.startswith("sqlite"):
        with closing(sqlite3.connect(url.removeprefix("sqlite:///"))) as db:
            tables = [name for (name,) in db.execute("SELECT name FROM sqlite_master WHERE type = 'table'")]
            rows = {name: set(db.execute(f"SELECT * FROM {name}")) for name in tables}
            return rows | {"version": db.execute("PRAGMA user_version").fetchone()[0]}
    with redis.Redis.from_url(url) as client:
        return {
            key: client.zrange(key, 0, -1) if client.type(key) == b"zset" else client.hgetall(key)
            for key in client.scan_iter(count=1000)
        }


def cut_to(then, now):
    """Returns `now` without the fields that were added since `then`."""
    if isinstance(then, dict) and isinstance(now, dict):
        return {name: cut_to(then[name], now[name]) for name in then if name in now}
    if isinstance(then, list) and isinstance(now, list) and len(then) == len(now):
        return list(map(cut_to, then, now))
    return now
