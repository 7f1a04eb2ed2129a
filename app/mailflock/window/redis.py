"""The window in Redis 7.0 or later, or Valkey.

All keys of a stream start with `mailflock:{name}:`, so they share a cluster slot:

    stream    hash: the format version, and the number of index buckets
    mails     hash: id to record
    batches   hash: id to revision, exemplar ids and record
    records   hash: key to record
    entries   sorted set, all scores 0
    i:N       hashes: index buckets. Redis packs a small hash tightly, at a quarter of the usual cost.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from importlib.resources import files
from itertools import chain, pairwise
from typing import Any

import redis
from redis.backoff import NoBackoff
from redis.retry import Retry

from mailflock.errors import InputError, StoreError
from mailflock.window.batch import Batch, LoadedBatch, pack_batch, unpack_batch
from mailflock.window.interface import FORMAT_VERSION, Change, Counts, check_format
from mailflock.window.member import Member, pack_member, unpack_member

# A lone mail has about 15 keys, so a full window fills a bucket to half of the 512 that Redis packs.
_MAILS_PER_BUCKET = 16
_MIN_BUCKETS = 1024


class RedisStore:
    def __init__(self, url: str, timeout: float) -> None:
        try:
            # No retries: a commit whose answer was lost may have been applied.
            self.client: Any = redis.Redis.from_url(
                url, socket_timeout=timeout, socket_connect_timeout=timeout, retry=Retry(NoBackoff(), 0)
            )
            self.client.connection_pool.make_connection()  # Checks the options in the URL.
        except (ValueError, TypeError, redis.RedisError) as error:
            # The client quotes the piece that it could not read, which may be a password.
            cause = "its port is not a number" if "Port" in str(error) else error
            raise InputError(f"the store's URL is wrong: {cause}") from error
        target = self.client.get_connection_kwargs()
        self.name = f"Redis at {target.get('host', 'localhost')}:{target.get('port', 6379)}"
        self._check_server()
        self.look_up = self.client.register_script(_lua("look_up"))
        self.batches = self.client.register_script(_lua("batches"))
        self.commit = self.client.register_script("#!lua\n" + _lua("commit"))
        self.commit_when_full = self.client.register_script("#!lua flags=allow-oom\n" + _lua("commit"))

    def window(self, stream: str, size: int) -> "RedisWindow":
        return RedisWindow(self, stream, size)

    def streams_with_mail(self) -> set[str]:
        with self.reporting():
            keys = self.client.scan_iter("mailflock:{*}:mails", count=5000)
            return {key.decode().removeprefix("mailflock:{").removesuffix("}:mails") for key in keys}

    def scrub(self) -> None:
        """Redis rewrites its own files when it sees fit."""

    def close(self) -> None:
        self.client.close()

    @contextmanager
    def reporting(self) -> Iterator[None]:
        try:
            yield
        except redis.RedisError as error:
            raise StoreError(f"cannot use {self.name}: {error}") from error

    def _check_server(self) -> None:
        with self.reporting():
            server, memory = self.client.info("server"), self.client.info("memory")
        if int(str(server["redis_version"]).partition(".")[0]) < 7:
            raise InputError(
                f"{self.name} is version {server['redis_version']}; mailflock needs 7.0 or later"
            )
        if memory["maxmemory_policy"].startswith("allkeys"):
            raise InputError(
                f"{self.name} has maxmemory-policy {memory['maxmemory_policy']}, which would delete"
                " parts of the window at random; set it to noeviction"
            )


class RedisWindow:
    def __init__(self, store: RedisStore, stream: str, size: int) -> None:
        self._store = store
        self._prefix = f"mailflock:{{{stream}}}:".encode()
        self._mails, self._batches, self._entries, self._stream, self._records = (
            self._prefix + name for name in (b"mails", b"batches", b"entries", b"stream", b"records")
        )
        self._buckets = max(_MIN_BUCKETS, size // _MAILS_PER_BUCKET)
        with store.reporting():
            self._register()

    def look_up(self, keys: Sequence[bytes]) -> dict[bytes, bytes]:
        places = list(map(self._place, keys))
        with self._store.reporting():
            postings = self._store.look_up([bucket for bucket, _ in places], [field for _, field in places])
        return dict(zip(keys, postings, strict=True))

    def batches(self, ids: Sequence[bytes]) -> list[LoadedBatch]:
        with self._store.reporting():
            found = self._store.batches([self._mails, self._batches], ids) if ids else []
        return [LoadedBatch(unpack_batch(batch), list(map(unpack_member, mails))) for batch, *mails in found]

    def mails(self, ids: Sequence[bytes]) -> list[Member]:
        with self._store.reporting():
            found = self._store.client.hmget(self._mails, ids) if ids else []
        return [unpack_member(record) for record in found if record]

    def records(self, keys: Sequence[bytes]) -> list[bytes]:
        with self._store.reporting():
            return [record or b"" for record in self._store.client.hmget(self._records, keys)]

    def page(self, above: bytes, below: bytes, limit: int, *, descending: bool = False) -> list[bytes]:
        start, end = (below, above) if descending else (above, below)
        with self._store.reporting():
            entries: list[bytes] = self._store.client.zrange(
                self._entries, b"(" + start, b"(" + end, desc=descending, bylex=True, offset=0, num=limit
            )
        return entries

    def count_between(self, bounds: Sequence[bytes]) -> list[int]:
        with self._store.reporting(), self._store.client.pipeline(transaction=False) as pipeline:
            for start, end in pairwise(bounds):
                pipeline.zlexcount(self._entries, b"[" + start, b"(" + end)
            counts: list[int] = pipeline.execute()
        return counts

    def counts(self) -> Counts:
        with self._store.reporting():
            return Counts(self._store.client.hlen(self._mails), self._store.client.hlen(self._batches))

    def commit(self, change: Change) -> int | None:
        checked = [(*self._place(key), ids) for key, ids in change.expected_postings.items()]
        posted = [(*self._place(key), each, keep) for key, each, keep in change.postings]
        lists: tuple[Sequence[tuple[Any, ...]], ...] = (
            [(each, _revision(revision)) for each, revision in change.expected_revisions.items()],
            [row[1:] for row in checked],
            list(change.expected_records.items()),
            [(each,) for each in change.drop_mails],
            [(each,) for each in change.drop_batches],
            [(entry,) for entry in change.drop_entries],
            [(member.id, pack_member(member)) for member in change.put_mails],
            [(batch.id, _stored(batch)) for batch in change.put_batches],
            [(entry,) for entry in change.put_entries],
            list(change.put_records.items()),
            [row[1:] for row in posted],
        )
        keys = [
            self._mails,
            self._batches,
            self._entries,
            self._stream,
            self._records,
            *(row[0] for row in checked + posted),
        ]
        args = [self._buckets]
        for rows in lists:
            args += [len(rows), *chain.from_iterable(rows)]
        # A full Redis must still let mail go, and take a verdict on the campaign that filled it.
        grows = len(change.put_mails) > len(change.drop_mails)
        script = self._store.commit if grows else self._store.commit_when_full
        with self._store.reporting():
            try:
                mails: int | None = script(keys, args)
            except redis.ResponseError as error:
                if not str(error).startswith("STALE"):
                    raise
                self._register()  # Redis came back empty.
                return None
        return mails

    def _register(self) -> None:
        """The first worker to see a stream fixes its number of buckets for all."""
        client = self._store.client
        if not client.hexists(self._stream, "buckets"):
            client.hsetnx(self._stream, "format", FORMAT_VERSION)
            client.hsetnx(self._stream, "buckets", self._buckets)
        version, buckets = client.hmget(self._stream, ["format", "buckets"])
        check_format(int(version), f"the data in {self._store.name}")
        self._buckets = int(buckets)

    def _place(self, key: bytes) -> tuple[bytes, int]:
        field, bucket = divmod(int.from_bytes(key), self._buckets)
        return b"%bi:%d" % (self._prefix, bucket), field


def _stored(batch: Batch) -> bytes:
    """The scripts read the front of this without decoding the record."""
    return b"".join(
        [_revision(batch.revision), bytes([len(batch.exemplars)]), *batch.exemplars, pack_batch(batch)]
    )


def _revision(number: int) -> bytes:
    return (number % 2**32).to_bytes(4)


def _lua(name: str) -> str:
    return files("mailflock.window").joinpath("lua", f"{name}.lua").read_text(encoding="utf-8")
