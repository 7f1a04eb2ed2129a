"""One verdict in several streams.

In each other stream, the campaign's batch borrows the frozen mails without their text, and the stored id.
Nothing records where else a verdict stands, so a token learns of no stream but its own.
"""

import dataclasses
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from typing import NamedTuple

from msgspec.structs import replace

from mailflock.engine.batch import LoadedBatch, empty_batch, fingerprint_in
from mailflock.engine.comparing import resembles
from mailflock.engine.decide import Policy, decide
from mailflock.engine.member import Member
from mailflock.engine.model import Model
from mailflock.engine.pin import Pin, Verdict
from mailflock.errors import InputError
from mailflock.features.audit.idempotency import change_once
from mailflock.features.audit.trail import Author
from mailflock.features.verdicts import verdicts
from mailflock.store.look_up import look_up
from mailflock.store.queries import ALIASES, Alias, batch_named, find_batch, ids_of_batch
from mailflock.store.stream import Stream
from mailflock.store.transaction import Transaction

_ASKED = 9


class Campaign(NamedTuple):
    """A batch, and the streams in which the operator may act on it."""

    stream: Stream
    batch_id: bytes
    permitted: Sequence[Stream]
    model: Model

    def others(self) -> list[tuple[Stream, LoadedBatch]]:
        """Returns the batches that have the same verdict, or have lost it together with this one."""
        loaded = batch_named(self.stream, self.batch_id)
        return [
            (stream, other)
            for stream, other in self.related()
            if loaded.pin and other.pin and _given_at(other) == _given_at(loaded)
        ]

    def related(self) -> list[tuple[Stream, LoadedBatch]]:
        """Returns the batches of other streams that have ever shared a verdict with this one."""
        ids = ids_of_batch(self.stream, self.batch_id)
        others = (each for each in self.permitted if each is not self.stream)
        found = ((each, find_batch(each, batch_id)) for each in others for batch_id in ids)
        return list({(stream.name, each.batch.id): (stream, each) for stream, each in found if each}.values())

    def give(self, verdict: Verdict, author: Author, chosen: Sequence[Stream] | None = None) -> None:
        """Gives the verdict here and in the chosen streams. If none are chosen, they stay as they were."""
        before = self.others() if batch_named(self.stream, self.batch_id).verdict else []
        verdicts.give(self.stream, self.batch_id, verdict, author)
        loaded = batch_named(self.stream, self.batch_id)
        if _given_at(loaded) != verdict.time:  # This was a repeat.
            return
        author = dataclasses.replace(author, seen=frozenset())
        known = {stream.name: each.batch.id for stream, each in before}
        wanted = {each.name: each for each in ([each for each, _ in before] if chosen is None else chosen)}
        for stream in (each for each in wanted.values() if each is not self.stream):
            stream.transact(partial(self._lend, loaded, known.get(stream.name), author))
        for stream, each in before:
            if stream.name not in wanted:
                verdicts.lift(stream, each.batch.id, author)

    def lift(self, author: Author) -> None:
        self._in_all(verdicts.lift, author)

    def undo(self, author: Author) -> None:
        self._in_all(verdicts.undo, author)

    def _lend(self, source: LoadedBatch, known: bytes | None, author: Author, tx: Transaction) -> None:
        """Gives the verdict in another stream, but never over one that a person gave there."""
        lent = source.batch.id
        own = find_batch(tx, known or lent) or find_batch(tx, self._batch_there(tx, source))
        if not known and own and own.verdict and not own.verdict.rule:
            return
        own = own or empty_batch(tx.now, lent).with_counts(first_time=tx.now, last_time=tx.now)
        pin = own.pin or Pin(is_borrowed=True)
        for group in source.pin.groups if source.pin else ():
            pin = pin.including(each.without_text() for each in group)
        if lent not in own.ids:
            pin = replace(pin, merged=(*pin.merged, lent))
            ALIASES.put(tx, lent, Alias(own.batch.id))
        verdicts.repin(tx, own, replace(pin, verdict=source.verdict, lingers=None), "set", author)

    def _batch_there(self, tx: Transaction, source: LoadedBatch) -> bytes | None:
        """Returns the batch that most of the frozen mails would join in another stream."""
        votes, asked = Counter[bytes](), source.pinned[-_ASKED:]
        for each in asked:
            match = decide(each, look_up(tx, each), self.model, Policy()).match
            if match and match.score > 0 and self._resembles(each, match.loaded):
                votes[match.loaded.batch.id] += 1
        return next((batch_id for batch_id, count in votes.items() if 2 * count > len(asked)), None)

    def _resembles(self, mail: Member, loaded: LoadedBatch) -> bool:
        others = list(map(fingerprint_in, loaded.exemplars or loaded.pinned))
        return resembles(mail.fingerprint, others, self.model.feature_map.idf)

    def _in_all(self, change: Callable[[Stream, bytes, Author], object], author: Author) -> None:
        """Makes a change in each stream, its own last, so that asking again finishes one that broke off."""
        if change_once(self.stream, author, [self.batch_id], lambda *_: None):
            return
        for stream, other in self.others():
            with suppress(InputError):
                change(
                    stream, other.batch.id, dataclasses.replace(author, seen=frozenset([other.batch.state]))
                )
        change(self.stream, self.batch_id, author)


def _given_at(loaded: LoadedBatch) -> float | None:
    return loaded.verdict.time if loaded.verdict else None
