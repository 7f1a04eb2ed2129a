"""A SQLite file as a store: its tables, and the connections to it."""

import sqlite3
import threading
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from mailflock.errors import InputError, StoreError, WrongStoreError
from mailflock.store.interface import FORMAT_VERSION, Risk, check_format
from mailflock.store.items import B, Codec, M
from mailflock.store.sqlite_window import WRITE, SqliteWindow

_APPLICATION_ID = int.from_bytes(b"mflk")
_SCRUB_SECONDS = 0.02
_WRONG = ("SQLITE_CANTOPEN", "SQLITE_NOTADB", "SQLITE_READONLY", "SQLITE_CORRUPT", "SQLITE_ERROR")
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
        self._path, self._timeout = path.absolute(), timeout
        self._lock, self._spare_lock = threading.Lock(), threading.Lock()
        try:
            if not path.exists():
                path.touch(mode=0o600)  # It will hold addresses and subjects.
            self._db, self._spare = (
                sqlite3.connect(
                    path, timeout, isolation_level=None, check_same_thread=False, cached_statements=512
                )
                for _ in range(2)
            )
        except (OSError, sqlite3.Error) as error:
            raise WrongStoreError(f"cannot open {self._name}: {getattr(error, 'strerror', error)}") from error
        try:
            self._prepare()
        except BaseException:
            self.close()
            raise

    def window(self, stream: str, size: int, codec: Codec[M, B]) -> SqliteWindow[M, B]:
        with self.connection(WRITE) as db:
            db.execute("INSERT OR IGNORE INTO streams (name, mails, batches) VALUES (?, 0, 0)", [stream])
            (number,) = db.execute("SELECT stream FROM streams WHERE name = ?", [stream]).fetchone()
        return SqliteWindow(self.connection, number, codec)

    def streams_with_mail(self) -> set[str]:
        with self.connection() as db:
            return {name for (name,) in db.execute("SELECT name FROM streams WHERE mails > 0")}

    def scrub(self) -> bool:
        """It waits for readers with the write lock held, so it has a connection that hardly waits."""
        try:
            with closing(sqlite3.connect(self._path, _SCRUB_SECONDS)) as db:
                _, written, copied = db.execute("PRAGMA wal_checkpoint(PASSIVE)").fetchone()
                return written == copied and not db.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0]
        except sqlite3.Error as error:
            raise StoreError(f"cannot use {self._name}: {error}") from error

    def risks(self) -> dict[Risk, str]:
        return {}

    def close(self) -> None:
        with self._lock, self._spare_lock:
            self._spare.close()
            self._db.close()

    @contextmanager
    def connection(self, begin: str | None = None) -> Iterator[sqlite3.Connection]:
        """A connection for this thread alone; in a transaction if `begin` says which kind.

        Reads use the one that writes, whose cache stays warm, and the spare one rather than wait for it.
        """
        lock, db = self._lock, self._db
        if not lock.acquire(blocking=False):
            if begin != WRITE:
                lock, db = self._spare_lock, self._spare
            if not lock.acquire(timeout=self._timeout):
                raise StoreError(f"{self._name} is busy")
        try:
            with db:
                if begin:
                    db.execute(begin)
                yield db
        except sqlite3.Error as error:
            kind = (
                WrongStoreError if getattr(error, "sqlite_errorname", "").startswith(_WRONG) else StoreError
            )
            raise kind(f"cannot use {self._name}: {error}") from error
        finally:
            lock.release()

    def _prepare(self) -> None:
        with self.connection(WRITE) as db:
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
