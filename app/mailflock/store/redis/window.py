"""One stream's window in Redis.

All its keys start with `mailflock:{name}:`, so they share a cluster slot:

    stream    hash: the format version, and the layout of the index
    mails     hash: id to record, which is compressed if that makes it shorter
    batches   hash: id to revision, exemplar ids and record
    records   hash: key to record
    entries   sorted set, all scores 0
    pins      hash: the index of pins
    i:N       hashes: index buckets. Redis packs a small hash tightly, at a quarter of the usual cost.
              After a resize to B buckets, they are named iB:N.
"""

import os
from collections.abc import Iterable, Sequence
from hashlib import sha1
from importlib.resources import files
from itertools import chain, compress, pairwise
from operator import not_
from typing import Any

import lz4.block
import redis
from msgspec.structs import replace

from mailflock.engine.member import Member
from mailflock.store.change import Change
from mailflock.store.index import Ballot, keys_on
from mailflock.store.interface import (
    FORMAT_VERSION,
    Committed,
    Counts,
    Fetched,
    StoredBatch,
    checked_format,
    pack,
    unpack_batch,
    unpack_mail,
)
from mailflock.store.redis.replicas import Replicas
from mailflock.store.redis.trouble import TROUBLE, reporting, store_error

# A lone mail has about 15 keys, so a full window fills a bucket to half of the 512 that Redis packs.
_MAILS_PER_BUCKET = 16
_MIN_BUCKETS = 1024
# By the mark in a stream's hash, its format. Format 1 took the mark 2 for a stream whose index was resized.
_FORMATS = {1: 1, 2: 1, 3: 2}
# No MessagePack starts with this byte.
_COMPRESSED = b"\xc1"

Row = tuple[bytes | int, ...]


class _Script:
    """Leaner than the client's own, and needs only the stream's shard of a cluster."""

    def __init__(self, *parts: str, flags: str = "") -> None:
        texts = [files(__package__).joinpath("lua", f"{each}.lua").read_text() for each in parts]
        self.text = "".join([f"#!lua flags={flags}\n" if flags else "#!lua\n", *texts]).encode()
        self.digest = sha1(self.text, usedforsecurity=False).hexdigest()


_FETCH = _Script("index", "fetch", flags="no-writes")
_COMMIT, _COMMIT_WHEN_FULL = _Script("index", "commit"), _Script("index", "commit", flags="allow-oom")
_RESIZE = _Script("index", "resize", flags="allow-oom")
_TIME, _MARK = _Script("time", flags="no-writes"), _Script("mark", flags="allow-oom")


class RedisWindow:
    def __init__(self, replicas: Replicas, store_name: str, stream: str, size: int) -> None:
        self._replicas, self._client, self._name = replicas, replicas.client, store_name
        self._mails, self._batches, self._entries, self._stream, self._records = (
            f"mailflock:{{{stream}}}:{name}".encode()
            for name in ("mails", "batches", "entries", "stream", "records")
        )
        # How the arguments of each script that uses the index begin.
        self._index = (1, self._stream, max(_MIN_BUCKETS, size // _MAILS_PER_BUCKET))
        self._is_laid_out = False
        checked_format(self.format(), f"the data in {store_name}")

    def look_up(self, keys: Sequence[bytes]) -> dict[bytes, bytes]:
        sizes = set(map(len, keys))
        return self.fetch(
            [Ballot([key for key in keys if len(key) == size], 0) for size in sizes], ()
        ).postings

    def batches(self, ids: Sequence[bytes]) -> list[StoredBatch]:
        return self._fetch(ids, (), ()).batches if ids else []

    def fetch(self, ballots: Sequence[Ballot], record_keys: Sequence[bytes]) -> Fetched:
        return self._fetch((), ballots, record_keys)

    def _fetch(
        self, ids: Sequence[bytes], ballots: Sequence[Ballot], record_keys: Sequence[bytes]
    ) -> Fetched:
        packed = [
            b"".join([bytes((most, len(keys[0]), len(sender))), sender, *keys])
            for keys, most, sender in ballots
            if keys
        ]
        found, stored, records = self._run(
            _FETCH, *self._index, b"".join(ids), len(record_keys), *record_keys, *packed
        )
        postings = dict.fromkeys(keys_on(ballots), b"")
        postings.update(zip(found[::2], found[1::2], strict=True))
        batches = [
            StoredBatch(unpack_batch(batch), list(map(_mail_in, mails)), backlog, pin)
            for *mails, batch, backlog, pin in stored
        ]
        return Fetched(postings, batches, dict(zip(records[::2], records[1::2], strict=True)))

    def mails(self, ids: Sequence[bytes]) -> list[Member]:
        with reporting(self._name):
            found = self._client.hmget(self._mails, ids) if ids else []
        return list(map(_mail_in, filter(None, found)))

    def records(self, keys: Sequence[bytes]) -> list[bytes]:
        with reporting(self._name):
            return [record or b"" for record in self._client.hmget(self._records, keys)] if keys else []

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

    def time(self) -> float:
        return int(self._run(_TIME, 1, self._stream)) / 1e6

    def commit(self, change: Change) -> Committed | None:
        # A full Redis must still let mail go, and take a verdict on the campaign that filled it.
        grows = len(change.put_mails) > len(change.drop_mails)
        mark = b"unconfirmed:" + os.urandom(8) if change.must_last else b""
        change = replace(change, records=change.records | {mark: b"1"}) if mark else change
        answer = self._run(_COMMIT if grows else _COMMIT_WHEN_FULL, *self._index, *_arguments(change))
        if not answer or (mark and not self._replicas.have(self._records, mark)):
            return None
        return Committed(answer[0], [(unpack_batch(batch), rest) for batch, rest in answer[1:]])

    def check_writable(self) -> None:
        self._run(_COMMIT, *self._index, *_arguments(Change()))

    def resize(self) -> bool:
        """Begins only once, or two services with different settings would undo each other for ever."""
        has_more = bool(self._run(_RESIZE, *self._index, int(not self._is_laid_out)))
        self._is_laid_out |= not has_more
        return has_more

    def format(self) -> int:
        with reporting(self._name):
            mark = self._client.hget(self._stream, "format")
        return _FORMATS.get(int(mark), int(mark) - 1) if mark else FORMAT_VERSION

    def mark_format(self) -> None:
        self._run(_MARK, 1, self._stream, max(_FORMATS))

    def _run(self, script: _Script, *arguments: bytes | int) -> Any:
        """Runs a script. Its arguments begin with the number of keys, and the keys."""
        client = self._client
        try:
            try:
                return client.execute_command("EVALSHA", script.digest, *arguments)
            except redis.exceptions.NoScriptError:
                pass
            except redis.ReadOnlyError:
                # Nothing was written. The address may lead to a new master by now, unlike our connections.
                if not (pool := getattr(client, "connection_pool", None)):
                    raise
                pool.disconnect(inuse_connections=False)
            return client.execute_command("EVAL", script.text, *arguments)
        except TROUBLE as error:
            raise store_error(self._name, error) from error


def _compressed(mail: Member) -> bytes:
    """Returns a mail's record. Most slots of a fingerprint are empty, so LZ4 saves a quarter."""
    record = pack(mail)
    shorter: bytes = _COMPRESSED + lz4.block.compress(record, "high_compression", compression=4)
    return min(record, shorter, key=len)


def _mail_in(record: bytes) -> Member:
    return unpack_mail(lz4.block.decompress(record[1:]) if record.startswith(_COMPRESSED) else record)


def _arguments(change: Change) -> list[bytes | int]:
    """Returns the lists that commit.lua reads, each as its length and then its items."""
    mails, entries = change.put_mails, change.entries
    batches, revisions, postings = list[Row](), list[Row](), list[Row]()
    for key, revision in change.expected_revisions.items():
        seen = (revision % 2**32).to_bytes(4)
        revisions.append((key, seen, change.settled.get(key, 0), change.or_backlog.get(key, b"")))
    for key, batch in change.put_batches.items():
        # The revision and the exemplars go first, so that the scripts need not decode the record.
        front = (batch.revision % 2**32).to_bytes(4), bytes([len(batch.exemplars)]), *batch.exemplars
        batches.append((key, b"".join([*front, pack(batch)])))
    for keys, posted, keep in change.postings:
        if keys:
            postings.append((posted, keep, len(next(iter(keys))), b"".join(keys)))
    lists: tuple[Iterable[Row], ...] = (
        revisions,
        change.expected_postings.items(),
        change.expected_records.items(),
        zip(change.drop_mails),
        zip(change.drop_batches),
        zip(compress(entries, map(not_, entries.values()))),
        zip(mails, map(_compressed, mails.values()), strict=True),
        batches,
        zip(compress(entries, entries.values())),
        change.records.items(),
        postings,
    )
    arguments: list[bytes | int] = []
    for rows in map(list, lists):
        arguments += [len(rows), *chain.from_iterable(rows)]
    return arguments
