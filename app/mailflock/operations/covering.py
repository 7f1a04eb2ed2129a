"""One verdict in several streams.

Each other stream gets a batch with the same stored id, which borrows the frozen mails without their text.
Nothing records where else a verdict stands, so a token learns of no stream but its own.
"""

import dataclasses
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import NamedTuple

from msgspec.structs import replace

from mailflock.errors import InputError
from mailflock.operations import verdicts
from mailflock.operations.repeats import repeat_on
from mailflock.window.batch import LoadedBatch
from mailflock.window.edits.pins import replacing_pin, unseen_batch
from mailflock.window.pin import Pin, Verdict
from mailflock.window.records.aliases import batch_named, find_batch
from mailflock.window.records.audit import Author
from mailflock.window.records.held import held_under
from mailflock.window.stream import Stream


class Cover(NamedTuple):
    """A batch, and the streams in which the operator may act."""

    stream: Stream
    batch_id: bytes
    permitted: Sequence[Stream]

    def others(self) -> list[tuple[Stream, LoadedBatch]]:
        """The batches that have the same verdict, or have lost it together with this one."""
        loaded = batch_named(self.stream, self.batch_id)
        return [
            (stream, each)
            for stream in self.permitted
            if stream is not self.stream and loaded.pin
            for each in stream.batches(held_under(loaded))
            if each.pin and _given_at(each) == _given_at(loaded)
        ]

    def give(self, verdict: Verdict, author: Author, chosen: Sequence[Stream] | None = None) -> None:
        """If no streams are chosen, they stay as they were."""
        before = self.others() if batch_named(self.stream, self.batch_id).verdict else []
        verdicts.give(self.stream, self.batch_id, verdict, author)
        loaded, author = (
            batch_named(self.stream, self.batch_id),
            dataclasses.replace(author, seen=frozenset()),
        )
        if _given_at(loaded) != verdict.time:  # This was a repeat.
            return
        known = {stream.name: each.batch.id for stream, each in before}
        wanted = {each.name: each for each in ([each for each, _ in before] if chosen is None else chosen)}
        for stream in (each for each in wanted.values() if each is not self.stream):
            _lend(loaded, stream, known.get(stream.name, loaded.batch.id), verdict, author)
        for stream, each in before:
            if stream.name not in wanted:
                verdicts.lift(stream, each.batch.id, author)

    def lift(self, author: Author) -> None:
        self._in_all(verdicts.lift, author)

    def undo(self, author: Author) -> None:
        self._in_all(verdicts.undo, author)

    def _in_all(self, change: Callable[[Stream, bytes, Author], object], author: Author) -> None:
        """Its own comes last, so that asking again finishes a change that broke off."""
        if repeat_on(self.stream.window, author, batch_named(self.stream, self.batch_id)):
            return
        for stream, other in self.others():
            with suppress(InputError):
                change(
                    stream, other.batch.id, dataclasses.replace(author, seen=frozenset([other.batch.state]))
                )
        change(self.stream, self.batch_id, author)


def _given_at(loaded: LoadedBatch) -> float | None:
    return loaded.verdict.time if loaded.verdict else None


def _lend(source: LoadedBatch, stream: Stream, batch_id: bytes, verdict: Verdict, author: Author) -> None:
    for _ in stream.attempts():
        loaded = find_batch(stream, batch_id) or unseen_batch(batch_id)
        pin = loaded.pin or Pin(is_borrowed=True)
        for group in source.pin.groups if source.pin else ():
            pin = pin.including(each.without_text() for each in group)
        if stream.commit(replacing_pin(loaded, replace(pin, verdict=verdict, lingers=None), "set", author)):
            return
