"""One stream's window in a SQLite file."""

import sqlite3
import time
from collections.abc import Callable, Iterable, Sequence
from contextlib import AbstractContextManager
from itertools import chain, compress, pairwise, repeat
from operator import attrgetter, itemgetter, not_
from typing import Any

from mailflock.engine.member import Member
from mailflock.kernel import native
from mailflock.reading.layout import KEY_BYTES
from mailflock.store.change import BACKLOG, PIN, Change, as_plain_writes, keys_posted
from mailflock.store.index import Ballot, elected, keys_on
from mailflock.store.interface import (
    FORMAT_VERSION,
    Committed,
    Counts,
    Fetched,
    StoredBatch,
    pack,
    unpack_batch,
    unpack_mail,
)

Connect = Callable[..., AbstractContextManager[sqlite3.Connection]]
"""The signature of `SqliteStore.connection`."""

WRITE = "BEGIN IMMEDIATE"
_MOST_ROWS = 256
_key, _value = itemgetter(0), itemgetter(1)


class SqliteWindow:
    def __init__(self, connection: Connect, stream: int) -> None:
        self._connection, self._stream = connection, stream
        self._first_key = stream << 8 * (KEY_BYTES + 1)
        tables = {"mails": "id", "batches": "id", "records": "id", "entries": "entry"}
        where = {
            name: f"FROM {name} WHERE stream = {stream} AND {key} IN ({{}})" for name, key in tables.items()
        }
        self._select = {name: f"SELECT id, record {rest}" for name, rest in where.items()}
        self._delete = {name: f"DELETE {rest}" for name, rest in where.items()}
        self._replace = {
            name: f"REPLACE INTO {name} SELECT {stream}, * FROM (VALUES {{}})" for name in tables
        }

    def look_up(self, keys: Sequence[bytes]) -> dict[bytes, bytes]:
        with self._connection() as db:
            return self._postings(db, keys)

    def batches(self, ids: Sequence[bytes]) -> list[StoredBatch]:
        with self._connection("BEGIN") as db:
            stored = _for_all(db, self._select["batches"], list(zip(ids)))
            batches = list(map(unpack_batch, filter(None, map(stored.get, ids))))
            exemplars, beside = list[bytes](), list[bytes]()
            for batch in batches:
                exemplars += batch.exemplars
                beside += [BACKLOG + batch.id, PIN + batch.id][: 1 + batch.pinned]
            mails = _for_all(db, self._select["mails"], list(zip(exemplars)))
            records = _for_all(db, self._select["records"], list(zip(beside)))
        found = []
        for batch in batches:
            members = list(map(unpack_mail, map(mails.__getitem__, batch.exemplars)))
            backlog, pin = records.get(BACKLOG + batch.id, b""), records.get(PIN + batch.id, b"")
            found.append(StoredBatch(batch, members, backlog, pin))
        return found

    def fetch(self, ballots: Sequence[Ballot], record_keys: Sequence[bytes]) -> Fetched:
        postings = self.look_up(list(dict.fromkeys(keys_on(ballots))))
        ids = {each: None for ballot in ballots if ballot.most for each in elected(ballot, postings)}
        return Fetched(postings, self.batches(list(ids)) if ids else [], {})

    def mails(self, ids: Sequence[bytes]) -> list[Member]:
        with self._connection() as db:
            stored = _for_all(db, self._select["mails"], list(zip(ids)))
        return list(map(unpack_mail, filter(None, map(stored.get, ids))))

    def records(self, keys: Sequence[bytes]) -> list[bytes]:
        with self._connection() as db:
            return list(map(_for_all(db, self._select["records"], list(zip(keys))).get, keys, repeat(b"")))

    def page(self, above: bytes, below: bytes, limit: int, *, descending: bool = False) -> list[bytes]:
        query = (
            "SELECT entry FROM entries WHERE stream = ? AND entry > ? AND entry < ? ORDER BY entry {} LIMIT ?"
        )
        with self._connection() as db:
            rows = db.execute(
                query.format("DESC" if descending else "ASC"), [self._stream, above, below, limit]
            )
            return list(map(_key, rows))

    def count_between(self, bounds: Sequence[bytes]) -> list[int]:
        query = "SELECT count(*) FROM entries WHERE stream = ? AND entry >= ? AND entry < ?"
        counts = []
        for span in pairwise(bounds):
            with self._connection() as db:  # Anew for each, so that mail gets its turn in between.
                counts += db.execute(query, [self._stream, *span]).fetchone()
        return counts

    def counts(self) -> Counts:
        with self._connection() as db:
            return Counts(
                *db.execute("SELECT mails, batches FROM streams WHERE stream = ?", [self._stream]).fetchone()
            )

    def time(self) -> float:
        return time.time()

    def commit(self, change: Change) -> Committed | None:
        keys = {*change.expected_postings, *chain.from_iterable(map(keys_posted, change.postings))}
        beside = [*change.expected_records, *map(BACKLOG.__add__, change.expected_revisions)]
        with self._connection(WRITE) as db:
            postings = self._postings(db, list(keys))
            stored = _for_all(db, self._select["batches"], list(zip(change.expected_revisions)))
            batches = dict(zip(stored, map(unpack_batch, stored.values()), strict=True))
            plain = as_plain_writes(change, batches, _for_all(db, self._select["records"], list(zip(beside))))
            gone = change.drop_mails
            if (
                not plain
                or not change.expected_postings.items() <= postings.items()
                or (gone and len(_for_all(db, self._select["mails"], list(zip(gone)))) < len(gone))
            ):
                return None
            change, behind = plain
            native.apply_postings(postings, change.postings)
            self._write(db, change, postings)
            opened = len(change.put_batches.keys() - batches.keys()) - len(change.drop_batches)
            counted = "UPDATE streams SET mails = mails + ?, batches = batches + ? WHERE stream = ?"
            db.execute(counted, [len(change.put_mails) - len(gone), opened, self._stream])
            (mails,) = db.execute("SELECT mails FROM streams WHERE stream = ?", [self._stream]).fetchone()
        batches |= change.put_batches
        return Committed(mails, list(zip(map(batches.__getitem__, behind), behind.values(), strict=True)))

    def check_writable(self) -> None:
        with self._connection(WRITE) as db:
            (version,) = db.execute("PRAGMA user_version").fetchone()
            db.execute(f"PRAGMA user_version = {version}")  # That writes a page, though it changes nothing.

    def resize(self) -> bool:
        return False

    def format(self) -> int:
        with self._connection() as db:
            return int(db.execute("PRAGMA user_version").fetchone()[0])

    def mark_format(self) -> None:
        with self._connection(WRITE) as db:
            db.execute(f"PRAGMA user_version = {FORMAT_VERSION}")

    def _write(self, db: sqlite3.Connection, change: Change, postings: dict[bytes, bytes]) -> None:
        mails, batches, entries, records = (
            change.put_mails,
            change.put_batches,
            change.entries,
            change.records,
        )
        posted = dict(
            zip(map(self._first_key.__add__, map(int.from_bytes, postings)), postings.values(), strict=True)
        )
        revisions = map(attrgetter("revision"), batches.values())
        statements: list[tuple[str, Iterable[tuple[Any, ...]]]] = [
            (self._delete["mails"], zip(change.drop_mails)),
            (self._delete["batches"], zip(change.drop_batches)),
            (self._delete["entries"], zip(compress(entries, map(not_, entries.values())))),
            (self._delete["records"], zip(compress(records, map(not_, records.values())))),
            ("DELETE FROM postings WHERE key IN ({})", zip(compress(posted, map(not_, posted.values())))),
            (self._replace["mails"], zip(mails, map(pack, mails.values()), strict=True)),
            (self._replace["batches"], zip(batches, revisions, map(pack, batches.values()), strict=True)),
            (self._replace["entries"], zip(compress(entries, entries.values()))),
            (self._replace["records"], filter(_value, records.items())),
            ("REPLACE INTO postings VALUES {}", filter(_value, posted.items())),
        ]
        for statement, found in statements:
            if rows := list(found):
                _for_all(db, statement, rows)

    def _postings(self, db: sqlite3.Connection, keys: Sequence[bytes]) -> dict[bytes, bytes]:
        numbers = list(map(self._first_key.__add__, map(int.from_bytes, keys)))
        query = "SELECT value, ids FROM json_each(?) JOIN postings ON postings.key = value"
        found = dict(db.execute(query, [str(numbers)]))
        return dict(zip(keys, map(found.get, numbers, repeat(b"")), strict=True))


def _for_all(db: sqlite3.Connection, statement: str, rows: Sequence[tuple[Any, ...]]) -> dict[bytes, bytes]:
    """Runs a statement with many rows in its braces, and returns the pairs that it selects.

    After each statement a busy thread may take the interpreter for a while, so there are few. Past 16 rows
    they go by powers of two, so that all the statements fit in the connection's cache.
    """
    found: dict[bytes, bytes] = {}
    while rows:
        count = len(rows) if len(rows) < 16 else min(1 << len(rows).bit_length() - 1, _MOST_ROWS)
        marks = ",".join([f"({','.join('?' * len(rows[0]))})"] * count)
        found.update(db.execute(statement.format(marks), list(chain.from_iterable(rows[:count]))))
        rows = rows[count:]
    return found
