"""A SQLite file as a store: its tables, and the connections to it."""

import shutil
import sqlite3
import threading
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from mailflock.errors import InputError, StoreError, WrongStoreError
from mailflock.files import replacing
from mailflock.store.interface import FORMAT_VERSION, Risk, checked_format
from mailflock.store.sqlite.window import WRITE, SqliteWindow

_APPLICATION_ID = int.from_bytes(b"mflk")
_SCRUB_SECONDS = 0.02
_WRONG = ("SQLITE_CANTOPEN", "SQLITE_NOTADB", "SQLITE_READONLY", "SQLITE_CORRUPT", "SQLITE_ERROR")
# What a disk without room gives when the index of the write-ahead log cannot be made.
_NO_ROOM = ("SQLITE_FULL", "SQLITE_IOERR_SHM", "SQLITE_IOERR_WRITE")
_LITTLE_ROOM = 2**20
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
    """Opening a file that exists writes nothing, so verdicts are enforced also while its disk is full."""

    def __init__(self, path: Path, timeout: float) -> None:
        self.name = f"the SQLite file {path}"
        self._path, self._timeout = path.absolute(), timeout
        self._lock, self._spare_lock = threading.Lock(), threading.Lock()
        try:
            if not path.exists():
                path.touch(mode=0o600)  # It will hold addresses and subjects.
            self._connect()
        except (OSError, sqlite3.Error) as error:
            raise self._trouble(error) from error

    def window(self, stream: str, size: int) -> SqliteWindow:
        query = "SELECT stream FROM streams WHERE name = ?"
        with self.connection() as db:
            found = db.execute(query, [stream]).fetchone()
        if not found:
            with self.connection(WRITE) as db:
                db.execute("INSERT OR IGNORE INTO streams (name, mails, batches) VALUES (?, 0, 0)", [stream])
                found = db.execute(query, [stream]).fetchone()
        return SqliteWindow(self.connection, found[0])

    def stream_names(self) -> set[str]:
        with self.connection() as db:
            return {name for (name,) in db.execute("SELECT name FROM streams")}

    def scrub(self) -> bool:
        """It waits for readers with the write lock held, so it has a connection that hardly waits."""
        if self._is_read_only:
            return False
        try:
            with closing(sqlite3.connect(self._path, _SCRUB_SECONDS)) as db:
                _, written, copied = db.execute("PRAGMA wal_checkpoint(PASSIVE)").fetchone()
                return written == copied and not db.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0]
        except sqlite3.Error as error:
            raise self._trouble(error) from error

    def risks(self) -> dict[Risk, str]:
        return {}

    def is_used_by_others(self) -> bool:
        """Only a connection that is alone gets the exclusive lock, so ours are closed meanwhile."""
        with self._lock, self._spare_lock:
            self._disconnect()
            try:
                with closing(sqlite3.connect(self._path, 0)) as db:
                    db.executescript("PRAGMA locking_mode = EXCLUSIVE; SELECT 1 FROM sqlite_master")
            except sqlite3.Error as error:
                return error.sqlite_errorcode == sqlite3.SQLITE_BUSY
            finally:
                self._connect()
        return False

    def back_up(self, label: str) -> Path:
        copy = self._path.with_name(f"{self._path.name}.{label}")
        with replacing(copy) as partial, self.connection() as db:
            db.execute("VACUUM INTO ?", [str(partial)])
        return copy

    def close(self) -> None:
        with self._lock, self._spare_lock:
            self._disconnect()

    @contextmanager
    def connection(self, begin: str | None = None) -> Iterator[sqlite3.Connection]:
        """Lends a connection to this thread alone, in a transaction if `begin` says which kind.

        Reads use the one that writes, whose cache stays warm, and the spare one rather than wait for it.
        """
        lock = self._lock
        if not lock.acquire(blocking=False):
            lock = lock if begin == WRITE else self._spare_lock
            if not lock.acquire(timeout=self._timeout):
                raise StoreError(f"{self.name} is busy")
        try:
            if self._is_read_only and begin == WRITE:
                self._connect_for_writing()
            with self._db if lock is self._lock else self._spare as db:
                if begin:
                    db.execute(begin)
                yield db
        except sqlite3.Error as error:
            raise self._trouble(error) from error
        finally:
            lock.release()

    def _connect(self) -> None:
        """Without room for the log's index on disk, SQLite can still read, with that index in memory."""
        try:
            self._open("")
        except sqlite3.Error as error:
            if not error.sqlite_errorname.startswith(_NO_ROOM) or not self._path.stat().st_size:
                raise
            self._open("?mode=ro&readonly_shm=1")

    def _connect_for_writing(self) -> None:
        with self._spare_lock:
            self._disconnect()
            self._connect()
        if self._is_read_only:
            raise StoreError(f"cannot write to {self.name}: its disk is full")

    def _open(self, options: str) -> None:
        self._is_read_only = bool(options)
        self._db, self._spare = (
            sqlite3.connect(
                self._path.as_uri() + options,
                self._timeout,
                isolation_level=None,
                check_same_thread=False,
                cached_statements=512,
                uri=True,
            )
            for _ in range(2)
        )
        try:
            self._prepare(self._db)
        except BaseException:
            self._disconnect()
            raise

    def _disconnect(self) -> None:
        self._spare.close()
        self._db.close()

    def _prepare(self, db: sqlite3.Connection) -> None:
        has_tables = "SELECT 1 FROM sqlite_master"
        if not db.execute(has_tables).fetchall():
            with db:
                db.execute(WRITE)
                for statement in () if db.execute(has_tables).fetchall() else _SCHEMA:
                    db.execute(statement)
        if db.execute("PRAGMA application_id").fetchone()[0] != _APPLICATION_ID:
            raise InputError(f"{self.name} belongs to another program")
        checked_format(db.execute("PRAGMA user_version").fetchone()[0], self.name)
        # With these two, a commit survives the death of the process without waiting for the disk.
        _switch_to_wal(db, self._timeout)
        db.execute("PRAGMA synchronous = NORMAL")
        db.execute("PRAGMA secure_delete = ON")

    def _trouble(self, error: OSError | sqlite3.Error) -> StoreError:
        """Returns the error to raise. SQLite calls a full disk an I/O error, so that is looked up."""
        with suppress(OSError):
            if shutil.disk_usage(self._path.parent).free < _LITTLE_ROOM:
                return StoreError(f"cannot use {self.name}: its disk is full ({error})")
        if isinstance(error, OSError):
            return WrongStoreError(f"cannot open {self.name}: {error.strerror}")
        is_wrong = getattr(error, "sqlite_errorname", "").startswith(_WRONG)
        return (WrongStoreError if is_wrong else StoreError)(f"cannot use {self.name}: {error}")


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
