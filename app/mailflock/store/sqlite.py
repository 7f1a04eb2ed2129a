"""The window in one SQLite file."""

import sqlite3
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import pairwise
from pathlib import Path
from typing import Any, Generic

from mailflock.errors import InputError, StoreError
from mailflock.store.change import Change, Posting
from mailflock.store.interface import FORMAT_VERSION, Counts, check_format
from mailflock.store.items import B, Codec, M
from mailflock.store.postings import KEY_BYTES, posted

_APPLICATION_ID = int.from_bytes(b"mflk")
# A posting's key is its stream's number followed by the index key, as one integer: the fastest kind.
_SCHEMA = (
    "CREATE TABLE streams (stream INTEGER PRIMARY KEY, name TEXT UNIQUE, mails INTEGER, batches INTEGER)",
    "CREATE TABLE mails (stream INTEGER, id BLOB, record BLOB, PRIMARY KEY (stream, id))",
    "CREATE TABLE batches (stream INTEGER, id BLOB, revision INTEGER, record BLOB, PRIMARY KEY (stream, id))"
    " WITHOUT ROWID",
    "CREATE TABLE postings (key INTEGER PRIMARY KEY, ids BLOB)",
    "CREATE TABLE entries (stream INTEGER, entry BLOB, PRIMARY KEY (stream, entry)) WITHOUT ROWID",
    "CREATE TABLE records (stream INTEGER, id BLOB, record BLOB, PRIMARY KEY (stream, id))",
    f"PRAGMA application_id = {_APPLICATION_ID}",
    f"PRAGMA user_version = {FORMAT_VERSION}",
)


class SqliteStore:
    def __init__(self, path: Path, timeout: float) -> None:
        self._name = f"the SQLite file {path}"
        self._timeout = timeout
        self._lock = threading.Lock()
        try:
            if not path.exists():
                path.touch(mode=0o600)  # It will hold addresses and subjects.
            self._db = sqlite3.connect(
                path, timeout, isolation_level=None, check_same_thread=False, cached_statements=512
            )
        except (OSError, sqlite3.Error) as error:
            raise StoreError(f"cannot open {self._name}: {getattr(error, 'strerror', error)}") from error
        try:
            self._prepare()
        except BaseException:
            self._db.close()
            raise

    def window(self, stream: str, size: int, codec: Codec[M, B]) -> "SqliteWindow[M, B]":
        with self.connection("BEGIN IMMEDIATE") as db:
            db.execute("INSERT OR IGNORE INTO streams (name, mails, batches) VALUES (?, 0, 0)", [stream])
            (number,) = db.execute("SELECT stream FROM streams WHERE name = ?", [stream]).fetchone()
        return SqliteWindow(self, number, codec)

    def streams_with_mail(self) -> set[str]:
        with self.connection() as db:
            return {name for (name,) in db.execute("SELECT name FROM streams WHERE mails > 0")}

    def scrub(self) -> None:
        with self.connection() as db:
            db.execute("PRAGMA wal_checkpoint(TRUNCATE)")

    def close(self) -> None:
        with self._lock:
            self._db.close()

    @contextmanager
    def connection(self, begin: str | None = None) -> Iterator[sqlite3.Connection]:
        """The connection, for this thread alone; in a transaction if `begin` says which kind."""
        if not self._lock.acquire(timeout=self._timeout):
            raise StoreError(f"{self._name} is busy")
        try:
            with self._db:
                if begin:
                    self._db.execute(begin)
                yield self._db
        except sqlite3.Error as error:
            raise StoreError(f"cannot use {self._name}: {error}") from error
        finally:
            self._lock.release()

    def _prepare(self) -> None:
        with self.connection("BEGIN IMMEDIATE") as db:
            if not db.execute("SELECT 1 FROM sqlite_master").fetchone():
                for statement in _SCHEMA:
                    db.execute(statement)
            if db.execute("PRAGMA application_id").fetchone()[0] != _APPLICATION_ID:
                raise InputError(f"{self._name} belongs to another program")
            check_format(db.execute("PRAGMA user_version").fetchone()[0], self._name)
        with self.connection() as db:
            # With these two, a commit survives the death of the process without waiting for the disk.
            _switch_to_wal(db, self._timeout)
            db.execute("PRAGMA synchronous = NORMAL")
            db.execute("PRAGMA secure_delete = ON")


def _switch_to_wal(db: sqlite3.Connection, timeout: float) -> None:
    """Unlike other statements, this one fails at once if another worker is preparing the new file too."""
    deadline = time.monotonic() + timeout
    while True:
        try:
            db.execute("PRAGMA journal_mode = WAL")
            return
        except sqlite3.OperationalError as error:
            if error.sqlite_errorcode != sqlite3.SQLITE_BUSY or time.monotonic() > deadline:
                raise
            time.sleep(0.01)


class SqliteWindow(Generic[M, B]):
    def __init__(self, store: SqliteStore, stream: int, codec: Codec[M, B]) -> None:
        self._codec = codec
        self._store = store
        self._stream = stream
        self._first_key = stream << 8 * (KEY_BYTES + 1)

    def look_up(self, keys: Sequence[bytes]) -> dict[bytes, bytes]:
        with self._store.connection() as db:
            return self._postings(db, keys)

    def batches(self, ids: Sequence[bytes]) -> list[tuple[B, list[M]]]:
        if not ids:
            return []
        with self._store.connection("BEGIN") as db:
            stored = self._select(db, "record FROM batches", ids)
            batches = [self._codec.unpack_batch(stored[each]) for each in ids if each in stored]
            mails = self._select(db, "record FROM mails", [each for b in batches for each in b.exemplars])
        return [(b, [self._codec.unpack_mail(mails[each]) for each in b.exemplars]) for b in batches]

    def mails(self, ids: Sequence[bytes]) -> list[M]:
        with self._store.connection() as db:
            stored = self._select(db, "record FROM mails", ids)
        return [self._codec.unpack_mail(stored[each]) for each in ids if each in stored]

    def records(self, keys: Sequence[bytes]) -> list[bytes]:
        with self._store.connection() as db:
            stored = self._select(db, "record FROM records", keys)
        return [stored.get(key, b"") for key in keys]

    def page(self, above: bytes, below: bytes, limit: int, *, descending: bool = False) -> list[bytes]:
        query = (
            "SELECT entry FROM entries WHERE stream = ? AND entry > ? AND entry < ? ORDER BY entry {} LIMIT ?"
        )
        with self._store.connection() as db:
            rows = db.execute(
                query.format("DESC" if descending else "ASC"), [self._stream, above, below, limit]
            )
            return [entry for (entry,) in rows]

    def count_between(self, bounds: Sequence[bytes]) -> list[int]:
        query = "SELECT count(*) FROM entries WHERE stream = ? AND entry >= ? AND entry < ?"
        counts = []
        for span in pairwise(bounds):
            with self._store.connection() as db:  # Anew for each, so that mail gets its turn in between.
                counts += db.execute(query, [self._stream, *span]).fetchone()
        return counts

    def counts(self) -> Counts:
        with self._store.connection() as db:
            return self._counts(db)

    def commit(self, change: Change) -> int | None:
        with self._store.connection("BEGIN IMMEDIATE") as db:
            postings = self._postings(db, [*{*change.expected_postings, *(p.key for p in change.postings)}])
            revisions = self._select(db, "revision FROM batches", list(change.expected_revisions))
            records = self._select(db, "record FROM records", list(change.expected_records))
            if (
                not change.expected_postings.items() <= postings.items()
                or any(revisions.get(each, 0) != seen for each, seen in change.expected_revisions.items())
                or any(records.get(key, b"") != seen for key, seen in change.expected_records.items())
                or len(self._select(db, "1 FROM mails", change.drop_mails)) < len(change.drop_mails)
            ):
                return None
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
            return self._counts(db).mails

    def _write(self, db: sqlite3.Connection, change: Change) -> None:
        stream = self._stream
        writes: dict[str, list[tuple[Any, ...]]] = {
            "DELETE FROM mails WHERE stream = ? AND id = ?": [(stream, each) for each in change.drop_mails],
            "DELETE FROM batches WHERE stream = ? AND id = ?": [
                (stream, each) for each in change.drop_batches
            ],
            "DELETE FROM entries WHERE stream = ? AND entry = ?": [(stream, e) for e in change.drop_entries],
            "DELETE FROM records WHERE stream = ? AND id = ?": [(stream, key) for key in change.put_records],
            "INSERT INTO records VALUES (?, ?, ?)": [
                (stream, *row) for row in change.put_records.items() if row[1]
            ],
            "INSERT INTO mails VALUES (?, ?, ?)": [
                (stream, m.id, self._codec.pack(m)) for m in change.put_mails
            ],
            "REPLACE INTO batches VALUES (?, ?, ?, ?)": [
                (stream, batch.id, batch.revision, self._codec.pack(batch)) for batch in change.put_batches
            ],
            "REPLACE INTO entries VALUES (?, ?)": [(stream, entry) for entry in change.put_entries],
        }
        for statement, rows in writes.items():
            if rows:
                db.executemany(statement, rows)

    def _post(self, db: sqlite3.Connection, updates: list[Posting], postings: dict[bytes, bytes]) -> None:
        for key, each, keep in updates:
            postings[key] = posted(postings[key], each, keep)
        rows = {self._first_key + int.from_bytes(key): postings[key] for key, _, _ in updates}
        db.executemany("REPLACE INTO postings VALUES (?, ?)", [row for row in rows.items() if row[1]])
        db.executemany("DELETE FROM postings WHERE key = ?", [(key,) for key, ids in rows.items() if not ids])

    def _postings(self, db: sqlite3.Connection, keys: Sequence[bytes]) -> dict[bytes, bytes]:
        numbers = [self._first_key + int.from_bytes(key) for key in keys]
        found = dict(db.execute(f"SELECT key, ids FROM postings WHERE key IN ({_marks(numbers)})", numbers))
        return {key: found.get(number, b"") for key, number in zip(keys, numbers, strict=True)}

    def _select(self, db: sqlite3.Connection, what: str, ids: Sequence[bytes]) -> dict[bytes, Any]:
        query = f"SELECT id, {what} WHERE stream = ? AND id IN ({_marks(ids)})"
        return dict(db.execute(query, [self._stream, *ids])) if ids else {}

    def _counts(self, db: sqlite3.Connection) -> Counts:
        return Counts(
            *db.execute("SELECT mails, batches FROM streams WHERE stream = ?", [self._stream]).fetchone()
        )


def _marks(values: Sequence[object]) -> str:
    return ",".join("?" * len(values))
