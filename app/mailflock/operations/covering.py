"""One verdict in several streams.

Each other stream gets a batch with the same stored id, which borrows the frozen mails without their text.
Nothing records where else a verdict stands, so a token learns of no stream but its own.
"""

from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

from msgspec.structs import replace

from mailflock.errors import InputError
from mailflock.operations import verdicts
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

    def others(self) -> list[tuple[Stream, bytes]]:
        """The batches that have the same verdict, or have lost it together with this one."""
        loaded = batch_named(self.stream, self.batch_id)
        return [
            (stream, each.batch.id)
            for stream in self.permitted
            if stream is not self.stream and loaded.pin
            for each in stream.batches(held_under(loaded))
            if each.pin and _given_at(each) == _given_at(loaded)
        ]

    def give(self, verdict: Verdict, author: Author, chosen: Sequence[Stream] | None = None) -> list[str]:
        """Returns the streams that it covers. If none are chosen, they stay as they were."""
        before = self.others() if batch_named(self.stream, self.batch_id).verdict else []
        verdicts.give(self.stream, self.batch_id, verdict, author)
        loaded, names = batch_named(self.stream, self.batch_id), [self.stream.name]
        known = {stream.name: batch_id for stream, batch_id in before}
        for stream in (stream for stream, _ in before) if chosen is None else chosen:
            if stream.name not in names:
                _lend(loaded, stream, known.get(stream.name, loaded.batch.id), verdict, author)
                names.append(stream.name)
        for stream, batch_id in before:
            if stream.name not in names:
                verdicts.lift(stream, batch_id, author)
        return names

    def lift(self, author: Author) -> None:
        """Its own comes last, so that asking again finishes a lift that broke off."""
        for stream, batch_id in (*self.others(), (self.stream, self.batch_id)):
            verdicts.lift(stream, batch_id, author)

    def undo(self, author: Author) -> Verdict | None:
        for stream, batch_id in self.others():
            with suppress(InputError):
                verdicts.undo(stream, batch_id, author)
        return verdicts.undo(self.stream, self.batch_id, author)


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
