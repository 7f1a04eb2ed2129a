"""One stream's window in Redis.

All its keys start with `mailflock:{name}:`, so they share a cluster slot:

    stream    hash: the format version, and the layout of the index
    mails     hash: id to record
    batches   hash: id to revision, exemplar ids and record
    records   hash: key to record
    entries   sorted set, all scores 0
    pins      hash: the index of pins
    i:N       hashes: index buckets. Redis packs a small hash tightly, at a quarter of the usual cost.
              After a resize to B buckets, they are named iB:N.
"""

import os
from collections.abc import Collection, Sequence
from dataclasses import replace
from functools import partial
from hashlib import sha1
from importlib.resources import files
from itertools import chain, pairwise
from typing import Any, Generic

import redis

from mailflock.store.change import Change
from mailflock.store.interface import FORMAT_VERSION, Committed, Counts, check_format
from mailflock.store.items import B, Codec, M, StoredBatch
from mailflock.store.postings import KEY_BYTES
from mailflock.store.redis.replicas import Replicas
from mailflock.store.redis.trouble import reporting

# A lone mail has about 15 keys, so a full window fills a bucket to half of the 512 that Redis packs.
_MAILS_PER_BUCKET = 16
_MIN_BUCKETS = 1024
_RESIZED_FORMAT = 2


class _Script:
    """Leaner than the client's own, and needs only the stream's shard of a cluster."""

    def __init__(self, *parts: str, flags: str = "") -> None:
        texts = [files(__package__).joinpath("lua", f"{each}.lua").read_text() for each in parts]
        self._text = "".join([f"#!lua flags={flags}\n" if flags else "#!lua\n", *texts]).encode()
        self._digest = sha1(self._text, usedforsecurity=False).hexdigest()

    def run(self, client: Any, keys: Sequence[bytes], args: Sequence[bytes | int]) -> Any:
        try:
            return client.execute_command("EVALSHA", self._digest, len(keys), *keys, *args)
        except redis.exceptions.NoScriptError:
            return client.execute_command("EVAL", self._text, len(keys), *keys, *args)


_LOOK_UP, _BATCHES = _Script("index", "look_up", flags="no-writes"), _Script("batches", flags="no-writes")
_COMMIT, _COMMIT_WHEN_FULL = _Script("index", "commit"), _Script("index", "commit", flags="allow-oom")
_RESIZE = _Script("index", "resize", flags="allow-oom")


class RedisWindow(Generic[M, B]):
    def __init__(
        self, replicas: Replicas, store_name: str, stream: str, size: int, codec: Codec[M, B]
    ) -> None:
        self._codec = codec
        self._replicas, self._client, self._name = replicas, replicas.client, store_name
        self._mails, self._batches, self._entries, self._stream, self._records = (
            f"mailflock:{{{stream}}}:{name}".encode()
            for name in ("mails", "batches", "entries", "stream", "records")
        )
        self._buckets = max(_MIN_BUCKETS, size // _MAILS_PER_BUCKET)
        self._is_laid_out = False
        with reporting(self._name):
            self._register()

    def look_up(self, keys: Sequence[bytes]) -> dict[bytes, bytes]:
        plain = b"".join([key for key in keys if len(key) == KEY_BYTES])
        pinned = b"".join([key for key in keys if len(key) > KEY_BYTES])
        found, postings = iter(self._run(_LOOK_UP, plain, pinned)), dict.fromkeys(keys, b"")
        postings.update(zip(found, found, strict=True))
        return postings

    def batches(self, ids: Sequence[bytes]) -> list[tuple[B, list[M], bytes]]:
        with reporting(self._name):
            found = (
                _BATCHES.run(self._client, [self._mails, self._batches, self._records], ids) if ids else []
            )
        return [
            (self._codec.unpack_batch(batch), list(map(self._codec.unpack_mail, mails)), backlog)
            for *mails, batch, backlog in found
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

    def commit(self, change: Change) -> Committed[B] | None:
        # A full Redis must still let mail go, and take a verdict on the campaign that filled it.
        grows = len(change.put_mails) > len(change.drop_mails)
        mark = b"unconfirmed:" + os.urandom(8) if change.must_last else b""
        change = replace(change, put_records=change.put_records | {mark: b"1"}) if mark else change
        answer = self._run(_COMMIT if grows else _COMMIT_WHEN_FULL, *self._arguments(change))
        if not answer or (mark and not self._replicas.have(self._records, mark)):
            return None
        return Committed(answer[0], [(self._codec.unpack_batch(batch), rest) for batch, rest in answer[1:]])

    def check_writable(self) -> None:
        self._run(_COMMIT, *self._arguments(Change()))

    def resize(self) -> bool:
        """Begins only once, so that two services with different settings do not undo each other for ever."""
        has_more = bool(self._run(_RESIZE, int(not self._is_laid_out)))
        self._is_laid_out |= not has_more
        return has_more

    def _run(self, script: _Script, *arguments: bytes | int) -> Any:
        run = partial(script.run, self._client, [self._stream], [self._buckets, *arguments])
        with reporting(self._name):
            try:
                return run()
            except redis.ReadOnlyError:
                # Nothing was written. The address may lead to a new master by now, unlike our connections.
                if not (pool := getattr(self._client, "connection_pool", None)):
                    raise
                pool.disconnect(inuse_connections=False)
            return run()

    def _arguments(self, change: Change) -> list[bytes | int]:
        pack = self._codec.pack
        lists: tuple[Collection[tuple[bytes | int, ...]], ...] = (
            [
                (each, _revision(revision), change.settled.get(each, -1), change.or_backlog.get(each, b""))
                for each, revision in change.expected_revisions.items()
            ],
            change.expected_postings.items(),
            change.expected_records.items(),
            [(each,) for each in change.drop_mails],
            [(each,) for each in change.drop_batches],
            [(entry,) for entry in change.drop_entries],
            [(member.id, pack(member)) for member in change.put_mails],
            [(batch.id, _front(batch) + pack(batch)) for batch in change.put_batches],
            [(entry,) for entry in change.put_entries],
            change.put_records.items(),
        )
        postings = [
            b"%c%b%b%b" % (len(key), key, each, keep.to_bytes(2)) for key, each, keep in change.postings
        ]
        arguments: list[bytes | int] = [b"".join(postings)]
        for rows in lists:
            arguments += [len(rows), *chain.from_iterable(rows)]
        return arguments

    def _register(self) -> None:
        client = self._client
        if not client.hexists(self._stream, "buckets"):
            client.hsetnx(self._stream, "format", FORMAT_VERSION)
            client.hsetnx(self._stream, "buckets", self._buckets)
        check_format(int(client.hget(self._stream, "format")), f"the data in {self._name}", _RESIZED_FORMAT)


def _front(batch: StoredBatch) -> bytes:
    """Goes before a batch's record, so that the scripts need not decode that."""
    return b"".join([_revision(batch.revision), bytes([len(batch.exemplars)]), *batch.exemplars])


def _revision(number: int) -> bytes:
    return (number % 2**32).to_bytes(4)
