"""Merging and confirming batches. Each returns the key of the correction that it leaves."""

import time
from collections.abc import Iterable

from mailflock.errors import InputError, NotFoundError
from mailflock.operations.repeats import repeat_on
from mailflock.window.batch import LoadedBatch
from mailflock.window.edits.confirming import confirming, uncorrecting
from mailflock.window.edits.merging import merging, verdict_after, verdict_ended
from mailflock.window.ids import public_id
from mailflock.window.pin import Verdict
from mailflock.window.records.aliases import batch_named, find_batch
from mailflock.window.records.audit import Author
from mailflock.window.records.corrections import CORRECTIONS, SIDES, withdrawing
from mailflock.window.records.held import held_under
from mailflock.window.stream import Stream


def confirm(stream: Stream, batch_id: bytes, author: Author) -> bytes:
    for _ in stream.attempts():
        if first := repeat_on(stream.window, author, loaded := batch_named(stream, batch_id)):
            return first.correction
        change, key = confirming(loaded, author)
        if stream.commit(change):
            break
    return key


def merge(
    stream: Stream, source_id: bytes, target_id: bytes, author: Author, *, keeps_source: bool = False
) -> bytes:
    """With `keeps_source`, the source's verdict wins over the target's."""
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
            step = merging(stream, source, target, author, keeps_source=keeps_source)
            if stream.commit(step.change):
                key, is_done = step.key, step.is_last
                break
    return key


def withdraw(stream: Stream, key: bytes, author: Author) -> None:
    if not (correction := CORRECTIONS.get(stream.window, key)):
        raise NotFoundError(f"there is no correction {public_id(stream.name, key)!r}")
    stream.commit(withdrawing(key, correction, author))
    unpin_uncorrected(stream, [correction.batch_id, correction.other_batch_id], author.record_age)


def unpin_uncorrected(stream: Stream, batch_ids: Iterable[bytes], record_age: float) -> None:
    """A batch that no correction names any more goes with its last mail, unless it has a verdict."""
    named = {
        each for _, sides in SIDES.scan(stream.window) for each in (sides.batch_id, sides.other_batch_id)
    }
    for batch_id in batch_ids:
        for _ in stream.attempts():
            loaded = find_batch(stream, batch_id)
            is_left = loaded and loaded.pin and loaded.pin.corrected and named.isdisjoint(held_under(loaded))
            if not loaded or not is_left or stream.commit(uncorrecting(loaded, record_age)):
                break


def merge_warning(source: LoadedBatch, target: LoadedBatch, *, keeps_source: bool = False) -> str | None:
    after = verdict_after(source, target, keeps_source=keeps_source)
    if after and (ended := verdict_ended(source, target, keeps_source=keeps_source)):
        return f"This merge ends the verdict {_in_words(ended)}. Both batches get {_in_words(after)}."
    return None


def _in_words(verdict: Verdict) -> str:
    until = time.strftime(" until %F %R UTC", time.gmtime(verdict.expires)) if verdict.expires else ""
    return verdict.action + until
