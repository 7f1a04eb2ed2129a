"""One verdict in several streams.

In each other stream, the campaign's batch borrows the frozen mails without their text, and the stored id.
Nothing records where else a verdict stands, so a token learns of no stream but its own.
"""

import dataclasses
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import NamedTuple

from mailflock.engine.matching import best_match, has_own_content
from mailflock.engine.model import Model
from mailflock.errors import InputError
from mailflock.operations import verdicts
from mailflock.operations.repeats import repeat_on
from mailflock.window.batch import LoadedBatch
from mailflock.window.edits.pins import borrowing, unseen_batch
from mailflock.window.pin import Verdict
from mailflock.window.records.aliases import batch_named, find_batch, ids_of_batch
from mailflock.window.records.audit import Author
from mailflock.window.stream import Stream

_ASKED = 9


class Cover(NamedTuple):
    """A batch, and the streams in which the operator may act."""

    stream: Stream
    batch_id: bytes
    permitted: Sequence[Stream]
    model: Model

    def others(self) -> list[tuple[Stream, LoadedBatch]]:
        """The batches that have the same verdict, or have lost it together with this one."""
        loaded = batch_named(self.stream, self.batch_id)
        return [
            pair
            for pair in self.related()
            if loaded.pin and pair[1].pin and _given_at(pair[1]) == _given_at(loaded)
        ]

    def related(self) -> list[tuple[Stream, LoadedBatch]]:
        """The batches of other streams that have ever shared a verdict with this one."""
        ids = ids_of_batch(self.stream, self.batch_id)
        found = (
            (each, find_batch(each, batch_id))
            for each in self.permitted
            if each is not self.stream
            for batch_id in ids
        )
        return list({(stream.name, each.batch.id): (stream, each) for stream, each in found if each}.values())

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
            self._lend(loaded, stream, known.get(stream.name), author)
        for stream, each in before:
            if stream.name not in wanted:
                verdicts.lift(stream, each.batch.id, author)

    def lift(self, author: Author) -> None:
        self._in_all(verdicts.lift, author)

    def undo(self, author: Author) -> None:
        self._in_all(verdicts.undo, author)

    def _lend(self, source: LoadedBatch, stream: Stream, known: bytes | None, author: Author) -> None:
        """Never over a verdict that a person gave in that stream."""
        for _ in stream.attempts():
            own = find_batch(stream, known or source.batch.id) or find_batch(
                stream, self._campaign_in(stream, source)
            )
            if not known and own and own.verdict and not own.verdict.rule:
                return
            if stream.commit(borrowing(own or unseen_batch(source.batch.id), source, author)):
                return

    def _campaign_in(self, stream: Stream, source: LoadedBatch) -> bytes | None:
        """The batch that most of the frozen mails would join there."""
        votes, asked = Counter[bytes](), source.pinned[-_ASKED:]
        for each in asked:
            match = best_match(each.fingerprint, stream.neighbourhood(each).candidates, self.model)
            if match and match.score > 0 and has_own_content(each.fingerprint, match, self.model):
                votes[match.loaded.batch.id] += 1
        return next((batch_id for batch_id, count in votes.items() if 2 * count > len(asked)), None)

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
