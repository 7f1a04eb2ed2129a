"""One stream's window in a SQLite file."""

import sqlite3
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from itertools import chain, pairwise
from typing import Any, Generic

from mailflock.store import backlogs
from mailflock.store.change import Change, Posting
from mailflock.store.interface import FORMAT_VERSION, Committed, Counts
from mailflock.store.items import B, Codec, M
from mailflock.store.postings import KEY_BYTES, posted

Connect = Callable[..., AbstractContextManager[sqlite3.Connection]]
"""As `SqliteStore.connection`."""

WRITE = "BEGIN IMMEDIATE"
_MOST_ROWS = 256


class SqliteWindow(Generic[M, B]):
    def __init__(self, connection: Connect, stream: int, codec: Codec[M, B]) -> None:
        self._codec = codec
        self._connection = connection
        self._stream = stream
        self._first_key = stream << 8 * (KEY_BYTES + 1)

    def look_up(self, keys: Sequence[bytes]) -> dict[bytes, bytes]:
        with self._connection() as db:
            return self._postings(db, keys)

    def batches(self, ids: Sequence[bytes]) -> list[tuple[B, list[M], bytes]]:
        if not ids:
            return []
        with self._connection("BEGIN") as db:
            batches = self._batches(db, ids)
            mails = self._select(db, "record FROM mails", [each for b in batches for each in b.exemplars])
            behind = self._select(db, "record FROM records", [backlogs.RECORD + b.id for b in batches])
        unpack = self._codec.unpack_mail
        return [
            (b, [unpack(mails[each]) for each in b.exemplars], behind.get(backlogs.RECORD + b.id, b""))
            for b in batches
        ]

    def mails(self, ids: Sequence[bytes]) -> list[M]:
        with self._connection() as db:
            stored = self._select(db, "record FROM mails", ids)
        return [self._codec.unpack_mail(stored[each]) for each in ids if each in stored]

    def records(self, keys: Sequence[bytes]) -> list[bytes]:
        with self._connection() as db:
            stored = self._select(db, "record FROM records", keys)
        return [stored.get(key, b"") for key in keys]

    def page(self, above: bytes, below: bytes, limit: int, *, descending: bool = False) -> list[bytes]:
        query = (
            "SELECT entry FROM entries WHERE stream = ? AND entry > ? AND entry < ? ORDER BY entry {} LIMIT ?"
        )
        with self._connection() as db:
            rows = db.execute(
                query.format("DESC" if descending else "ASC"), [self._stream, above, below, limit]
            )
            return [entry for (entry,) in rows]

    def count_between(self, bounds: Sequence[bytes]) -> list[int]:
        query = "SELECT count(*) FROM entries WHERE stream = ? AND entry >= ? AND entry < ?"
        counts = []
        for span in pairwise(bounds):
            with self._connection() as db:  # Anew for each, so that mail gets its turn in between.
                counts += db.execute(query, [self._stream, *span]).fetchone()
        return counts

    def counts(self) -> Counts:
        with self._connection() as db:
            return self._counts(db)

    def commit(self, change: Change) -> Committed[B] | None:
        with self._connection(WRITE) as db:
            postings = self._postings(db, [*{*change.expected_postings, *(p.key for p in change.postings)}])
            revisions = self._select(db, "revision FROM batches", list(change.expected_revisions))
            records = self._select(
                db, "record FROM records", [*change.expected_records, *backlogs.backlog_keys(change)]
            )
            plain = backlogs.resolved(
                change, revisions, records, lambda each: bool(self._batches(db, [each])[0].exemplars)
            )
            if (
                not plain
                or not change.expected_postings.items() <= postings.items()
                or any(records.get(key, b"") != seen for key, seen in change.expected_records.items())
                or len(self._select(db, "1 FROM mails", change.drop_mails)) < len(change.drop_mails)
            ):
                return None
            change, behind = plain
            self._write(db, change)
            self._post(db, change.postings, postings)
            opened = sum(batch.id not in revisions for batch in change.put_batches)
            db.execute(
                "UPDATE streams SET mails = mails + ?, batches = batches + ? WHERE stream = ?",
                [
                    len(change.put_mails) - len(change.drop_mails),
                    opened - len(change.drop_batches),
                    self._stream,
                ],
            )
            return Committed(
                self._counts(db).mails, [(b, behind[b.id]) for b in self._batches(db, [*behind])]
            )

    def check_writable(self) -> None:
        with self._connection(WRITE) as db:
            db.execute(f"PRAGMA user_version = {FORMAT_VERSION}")  # Writes a page, though it changes nothing.

    def resize(self) -> bool:
        return False

    def _write(self, db: sqlite3.Connection, change: Change) -> None:
        stream, pack = self._stream, self._codec.pack
        for table, column, keys in (
            ("mails", "id", change.drop_mails),
            ("batches", "id", change.drop_batches),
            ("entries", "entry", change.drop_entries),
            ("records", "id", list(change.put_records)),
        ):
            statement = f"DELETE FROM {table} WHERE stream = {stream} AND {column} IN ({{}})"
            _for_all(db, statement, [(key,) for key in keys])
        records = [(stream, *row) for row in change.put_records.items() if row[1]]
        _for_all(db, "INSERT INTO records VALUES {}", records)
        _for_all(db, "INSERT INTO mails VALUES {}", [(stream, m.id, pack(m)) for m in change.put_mails])
        batches = [(stream, batch.id, batch.revision, pack(batch)) for batch in change.put_batches]
        _for_all(db, "REPLACE INTO batches VALUES {}", batches)
        _for_all(db, "REPLACE INTO entries VALUES {}", [(stream, entry) for entry in change.put_entries])

    def _post(self, db: sqlite3.Connection, updates: list[Posting], postings: dict[bytes, bytes]) -> None:
        for key, each, keep in updates:
            postings[key] = posted(postings[key], each, keep)
        rows = {self._first_key + int.from_bytes(key): postings[key] for key, _, _ in updates}
        _for_all(db, "REPLACE INTO postings VALUES {}", [row for row in rows.items() if row[1]])
        _for_all(
            db, "DELETE FROM postings WHERE key IN ({})", [(key,) for key, ids in rows.items() if not ids]
        )

    def _postings(self, db: sqlite3.Connection, keys: Sequence[bytes]) -> dict[bytes, bytes]:
        numbers = [self._first_key + int.from_bytes(key) for key in keys]
        query = "SELECT value, ids FROM json_each(?) JOIN postings ON postings.key = value"
        found = dict(db.execute(query, [str(numbers)]))
        return {key: found.get(number, b"") for key, number in zip(keys, numbers, strict=True)}

    def _batches(self, db: sqlite3.Connection, ids: Sequence[bytes]) -> list[B]:
        stored = self._select(db, "record FROM batches", ids)
        return [self._codec.unpack_batch(stored[each]) for each in ids if each in stored]

    def _select(self, db: sqlite3.Connection, what: str, ids: Sequence[bytes]) -> dict[bytes, Any]:
        query = f"SELECT id, {what} WHERE stream = {self._stream} AND id IN ({{}})"
        return dict(_for_all(db, query, [(each,) for each in ids]))

    def _counts(self, db: sqlite3.Connection) -> Counts:
        return Counts(
            *db.execute("SELECT mails, batches FROM streams WHERE stream = ?", [self._stream]).fetchone()
        )


def _for_all(db: sqlite3.Connection, statement: str, rows: Sequence[tuple[Any, ...]]) -> list[Any]:
    """Many rows a statement, as after each statement a busy thread may take the interpreter for a while.

    Past a few, they go by powers of two, so that all the statements fit in the connection's cache.
    """
    found: list[Any] = []
    while rows:
        count = len(rows) if len(rows) < 16 else min(1 << len(rows).bit_length() - 1, _MOST_ROWS)
        marks = ",".join([f"({','.join('?' * len(rows[0]))})"] * count)
        found += db.execute(statement.format(marks), list(chain.from_iterable(rows[:count])))
        rows = rows[count:]
    return found
