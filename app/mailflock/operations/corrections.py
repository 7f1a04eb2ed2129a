"""Merging and confirming batches. Each returns the key of the correction that it leaves."""

from mailflock.errors import InputError, NotFoundError
from mailflock.operations.repeats import repeat_on
from mailflock.window.edits.confirming import confirming
from mailflock.window.edits.merging import merging
from mailflock.window.ids import public_id
from mailflock.window.records.aliases import batch_named
from mailflock.window.records.audit import Author
from mailflock.window.records.corrections import CORRECTIONS, withdrawing
from mailflock.window.stream import Stream


def confirm(stream: Stream, batch_id: bytes, author: Author) -> bytes:
    for _ in stream.attempts():
        if first := repeat_on(stream.window, author, loaded := batch_named(stream, batch_id)):
            return first.correction
        change, key = confirming(loaded, author)
        if stream.commit(change):
            break
    return key


def merge(stream: Stream, source_id: bytes, target_id: bytes, author: Author) -> bytes:
    """The source's verdict passes to a target that has none."""
    key, is_done = b"", False
    while not is_done:
        for _ in stream.attempts():
            source, target = batch_named(stream, source_id), batch_named(stream, target_id)
            if not (key or source.batch.merging) and (
                first := repeat_on(stream.window, author, source, target)
            ):
                return first.correction
            if source.batch.id == target.batch.id:
                if key:  # Someone else finished it.
                    return key
                raise InputError("these are the same batch already")
            step = merging(stream, source, target, author)
            if stream.commit(step.change):
                key, is_done = step.key, step.is_last
                break
    return key


def withdraw(stream: Stream, key: bytes, author: Author) -> None:
    if not (correction := CORRECTIONS.get(stream.window, key)):
        raise NotFoundError(f"there is no correction {public_id(stream.name, key)!r}")
    stream.commit(withdrawing(key, correction, author))
