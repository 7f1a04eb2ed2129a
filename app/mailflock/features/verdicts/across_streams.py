"""What an operator does to one verdict in several streams.

No lasting record says where else a verdict stands, so a token learns of no stream but its own.
Another stream may be another customer's, so it never gets an operator's note.
"""

import dataclasses
import os
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import NamedTuple

from msgspec.structs import replace

from mailflock.engine.batch import LoadedBatch
from mailflock.engine.model import Model
from mailflock.engine.pin import Verdict
from mailflock.errors import InputError
from mailflock.features.audit.idempotency import change_once
from mailflock.features.audit.trail import Author, Entry
from mailflock.features.corrections import merging, splitting
from mailflock.features.verdicts import verdicts
from mailflock.features.verdicts.following import note_followers, pass_changes_on
from mailflock.features.verdicts.undoing import given_at, last_step
from mailflock.settings.policy import Rule
from mailflock.store.queries import batch_named, find_batch, ids_of_batch
from mailflock.store.stream import Stream
from mailflock.store.transaction import Transaction


class Campaign(NamedTuple):
    """A batch, and the streams in which the operator may act on it."""

    stream: Stream
    batch_id: bytes
    permitted: Sequence[Stream]
    model: Model

    def others(self) -> list[tuple[Stream, LoadedBatch]]:
        """Returns the other batches that have the same verdict."""
        given = given_at(batch_named(self.stream, self.batch_id))
        return [(stream, other) for stream, other in self.related() if given and given_at(other) == given]

    def related(self) -> list[tuple[Stream, LoadedBatch]]:
        """Returns the batches that have ever shared a verdict with this one, or with one that has."""
        own, found = ids_of_batch(self.stream, self.batch_id), dict[tuple[Stream, bytes], LoadedBatch]()
        ids = list(own)
        for batch_id in ids:
            for stream in self.permitted:
                if each := find_batch(stream, batch_id):
                    found[stream, each.batch.id] = each
                    ids += [other for other in each.ids if other not in ids]
        found.pop((self.stream, own[0]), None)
        return [(stream, each) for (stream, _), each in found.items()]

    def give(self, verdict: Verdict, author: Author, chosen: Sequence[Stream] | None = None) -> None:
        """Gives the verdict here and in the chosen streams. If none are chosen, they stay as they were."""
        self._pass_on()
        before, author = self.others(), _with_request(author)
        staying = [each for each in before if chosen is None or each[0] in (*chosen, self.stream)]
        leaving = [each for each in before if each not in staying]
        new = set(chosen or ()).difference([self.stream], (each for each, _ in before))

        def plan(tx: Transaction, loaded: LoadedBatch) -> None:
            verdicts.write_verdict(tx, loaded, verdict, author)
            given = Entry(tx.now, loaded.batch.id, "set", author.name, after=verdict, request=author.request)
            note_followers(tx, given, [*staying, *((each, None) for each in new)])
            note_followers(tx, replace(given, event="lifted"), leaving)

        change_once(self.stream, author, [self.batch_id], plan)
        self._pass_on()

    def lift(self, author: Author) -> None:
        self._pass_on()
        self._in_all(verdicts.lift, self.others(), author)

    def undo(self, author: Author) -> None:
        """Takes back a person's last change of the verdict, in each stream where it is still the last."""
        self._pass_on()
        step = last_step(self.stream, batch_named(self.stream, self.batch_id))
        changed = [
            (stream, other)
            for stream, other in self.related()
            if step
            and step.request
            and (theirs := last_step(stream, other))
            and theirs.request == step.request
        ]
        self._in_all(verdicts.undo, changed, author)

    def merge(self, target_id: bytes, author: Author, *, keeps_source: bool = False) -> bytes:
        """Merges the batch into another, and returns the correction's key.

        Wherever else the verdict of either stood, it becomes that of both.
        """
        self._pass_on()
        followers = self.others() + self._replace(batch_id=target_id).others()
        key = merging.merge(
            self.stream, self.batch_id, target_id, author, keeps_source=keeps_source, followers=followers
        )
        self._pass_on()
        return key

    def split(self, wanted: splitting.Wanted, author: Author, rules: Sequence[Rule] = ()) -> Entry:
        """Splits the batch, and returns the audit entry. The mail goes free wherever the verdict stands."""
        self._pass_on()
        entry = splitting.split(self.stream, wanted, author, rules, self.others())
        self._pass_on()
        return entry

    def _pass_on(self) -> None:
        """Has the other streams follow. Before a change, it finishes any earlier one that was cut short."""
        pass_changes_on(self.stream, self.permitted, self.model)

    def _in_all(
        self,
        change: Callable[[Stream, bytes, Author], object],
        others: list[tuple[Stream, LoadedBatch]],
        author: Author,
    ) -> None:
        """Makes a change in each stream, its own after the rest, so that asking again finishes the work.

        Only a stream that lends comes later still, as its change would alter the others before their turn.
        """
        author = _with_request(author)
        if change_once(self.stream, author, [self.batch_id], lambda *_: None):
            return

        def in_others(*, lending: bool) -> None:
            for stream, other in others:
                if bool(stream.lend) == lending:
                    with suppress(InputError):
                        seen = frozenset([other.batch.state])
                        change(stream, other.batch.id, dataclasses.replace(author, note="", seen=seen))

        in_others(lending=False)
        change(self.stream, self.batch_id, author)
        in_others(lending=True)


def _with_request(author: Author) -> Author:
    return author if author.request else dataclasses.replace(author, request=os.urandom(8))
