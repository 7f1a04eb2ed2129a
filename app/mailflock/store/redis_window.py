"""One stream's window in Redis.

All its keys start with `mailflock:{name}:`, so they share a cluster slot:

    stream    hash: the format version, and the number of index buckets
    mails     hash: id to record
    batches   hash: id to revision, exemplar ids and record
    records   hash: key to record
    entries   sorted set, all scores 0
    pins      hash: the index of pins
    i:N       hashes: index buckets. Redis packs a small hash tightly, at a quarter of the usual cost.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from hashlib import sha1
from importlib.resources import files
from itertools import chain, pairwise
from typing import Any, Generic

import redis

from mailflock.errors import StoreError
from mailflock.store.change import Change
from mailflock.store.interface import FORMAT_VERSION, Counts, check_format
from mailflock.store.items import B, Codec, M, StoredBatch
from mailflock.store.postings import KEY_BYTES
from mailflock.store.redis_clients import TROUBLE

# A lone mail has about 15 keys, so a full window fills a bucket to half of the 512 that Redis packs.
_MAILS_PER_BUCKET = 16
_MIN_BUCKETS = 1024


class _Script:
    """Leaner than the client's own, and needs only the stream's shard of a cluster."""

    def __init__(self, name: str, first_line: str = "") -> None:
        self._text = (
            first_line.encode() + files("mailflock.store").joinpath("lua", f"{name}.lua").read_bytes()
        )
        self._digest = sha1(self._text, usedforsecurity=False).hexdigest()

    def run(self, client: Any, keys: Sequence[bytes], args: Sequence[bytes | int]) -> Any:
        try:
            return client.execute_command("EVALSHA", self._digest, len(keys), *keys, *args)
        except redis.exceptions.NoScriptError:
            return client.execute_command("EVAL", self._text, len(keys), *keys, *args)


_LOOK_UP, _BATCHES = _Script("look_up"), _Script("batches")
_COMMIT, _COMMIT_WHEN_FULL = _Script("commit", "#!lua\n"), _Script("commit", "#!lua flags=allow-oom\n")


@contextmanager
def reporting(name: str) -> Iterator[None]:
    try:
        yield
    except TROUBLE as error:
        raise StoreError(f"cannot use {name}: {error}") from error


class RedisWindow(Generic[M, B]):
    def __init__(self, client: Any, store_name: str, stream: str, size: int, codec: Codec[M, B]) -> None:
        self._codec = codec
        self._client, self._name = client, store_name
        self._prefix = f"mailflock:{{{stream}}}:".encode()
        self._mails, self._batches, self._entries, self._stream, self._records = (
            self._prefix + name for name in (b"mails", b"batches", b"entries", b"stream", b"records")
        )
        self._pins = self._prefix + b"pins"
        self._buckets = max(_MIN_BUCKETS, size // _MAILS_PER_BUCKET)
        with reporting(self._name):
            self._register()

    def look_up(self, keys: Sequence[bytes]) -> dict[bytes, bytes]:
        plain, pinned = (
            [key for key in keys if len(key) == KEY_BYTES],
            [key for key in keys if len(key) > KEY_BYTES],
        )
        places = list(map(self._place, plain))
        buckets, fields = [bucket for bucket, _ in places], [field for _, field in places]
        with reporting(self._name):
            postings = _LOOK_UP.run(self._client, [self._pins, *buckets], [*fields, b"".join(pinned)])
        return dict.fromkeys(keys, b"") | dict(zip(plain + pinned, postings, strict=False))

    def batches(self, ids: Sequence[bytes]) -> list[tuple[B, list[M]]]:
        with reporting(self._name):
            found = _BATCHES.run(self._client, [self._mails, self._batches], ids) if ids else []
        return [
            (self._codec.unpack_batch(batch), list(map(self._codec.unpack_mail, mails)))
            for *mails, batch in found
        ]

    def mails(self, ids: Sequence[bytes]) -> list[M]:
        with reporting(self._name):
            found = self._client.hmget(self._mails, ids) if ids else []
        return [self._codec.unpack_mail(record) for record in found if record]

    def records(self, keys: Sequence[bytes]) -> list[bytes]:
        with reporting(self._name):
            return [record or b"" for record in self._client.hmget(self._records, keys)]

    def page(self, above: bytes, below: bytes, limit: int, *, descending: bool = False) -> list[bytes]:
        start, end = (below, above) if descending else (above, below)
        with reporting(self._name):
            entries: list[bytes] = self._client.zrange(
                self._entries, b"(" + start, b"(" + end, desc=descending, bylex=True, offset=0, num=limit
            )
        return entries

    def count_between(self, bounds: Sequence[bytes]) -> list[int]:
        with reporting(self._name), self._client.pipeline(transaction=False) as pipeline:
            for start, end in pairwise(bounds):
                pipeline.zlexcount(self._entries, b"[" + start, b"(" + end)
            counts: list[int] = pipeline.execute()
        return counts

    def counts(self) -> Counts:
        with reporting(self._name):
            return Counts(self._client.hlen(self._mails), self._client.hlen(self._batches))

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
            [(member.id, self._codec.pack(member)) for member in change.put_mails],
            [(batch.id, _front(batch) + self._codec.pack(batch)) for batch in change.put_batches],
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
        script = _COMMIT if grows else _COMMIT_WHEN_FULL
        with reporting(self._name):
            try:
                mails: int | None = script.run(self._client, keys, args)
            except redis.ResponseError as error:
                if not str(error).startswith("STALE"):
                    raise
                self._register()  # Redis came back empty.
                return None
        return mails

    def _register(self) -> None:
        """The first worker to see a stream fixes its number of buckets for all."""
        client = self._client
        if not client.hexists(self._stream, "buckets"):
            client.hsetnx(self._stream, "format", FORMAT_VERSION)
            client.hsetnx(self._stream, "buckets", self._buckets)
        version, buckets = client.hmget(self._stream, ["format", "buckets"])
        check_format(int(version), f"the data in {self._name}")
        self._buckets = int(buckets)

    def _place(self, key: bytes) -> tuple[bytes, bytes | int]:
        if len(key) > KEY_BYTES:
            return self._pins, key
        field, bucket = divmod(int.from_bytes(key), self._buckets)
        return b"%bi:%d" % (self._prefix, bucket), field


def _front(batch: StoredBatch) -> bytes:
    """Goes before a batch's record, so that the scripts need not decode that."""
    return b"".join([_revision(batch.revision), bytes([len(batch.exemplars)]), *batch.exemplars])


def _revision(number: int) -> bytes:
    return (number % 2**32).to_bytes(4)
