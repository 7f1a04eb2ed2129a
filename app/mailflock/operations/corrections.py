"""Merging, splitting and confirming batches. Each returns the key of the correction that it leaves."""

import time
from collections.abc import Sequence

from mailflock.errors import InputError, NotFoundError
from mailflock.window.batch import LoadedBatch
from mailflock.window.edits.confirming import confirming
from mailflock.window.edits.merging import merging
from mailflock.window.edits.splitting import splitting
from mailflock.window.ids import public_id
from mailflock.window.member import HOLDING_BACK, Action
from mailflock.window.records.aliases import batch_named
from mailflock.window.records.audit import Author
from mailflock.window.records.corrections import CORRECTIONS, withdrawing
from mailflock.window.stream import Stream


def confirm(stream: Stream, batch_id: bytes, author: Author) -> bytes:
    for _ in stream.attempts():
        change, key = confirming(batch_named(stream, batch_id), author)
        if stream.commit(change):
            break
    return key


def merge(stream: Stream, source_id: bytes, target_id: bytes, author: Author) -> bytes:
    """The source's verdict passes to a target that has none."""
    key, is_done = b"", False
    while not is_done:
        for _ in stream.attempts():
            source, target = batch_named(stream, source_id), batch_named(stream, target_id)
            if source.batch.id == target.batch.id:
                if key:  # Someone else finished it.
                    return key
                raise InputError("these are the same batch already")
            step = merging(stream, source, target, key, author)
            if stream.commit(step.change):
                key, is_done = step.key, step.is_last
                break
    return key


def split(stream: Stream, batch_id: bytes, mail_ids: Sequence[bytes], author: Author) -> tuple[bytes, bytes]:
    """Also returns the new batch's id."""
    for _ in stream.attempts():
        change, key, made_id = splitting(stream, batch_named(stream, batch_id), mail_ids, author)
        if stream.commit(change):
            break
    return key, made_id


def freed_from(source: LoadedBatch) -> Action | None:
    """The verdict that stops this batch's mail, if any. Mail like any that is split out escapes it."""
    verdict = source.pin.verdict_at(time.time()) if source.pin else None
    return verdict.action if verdict and verdict.action in HOLDING_BACK else None


def withdraw(stream: Stream, key: bytes, author: Author) -> None:
    if not (correction := CORRECTIONS.get(stream.window, key)):
        raise NotFoundError(f"there is no correction {public_id(stream.name, key)!r}")
    stream.commit(withdrawing(key, correction, author))
