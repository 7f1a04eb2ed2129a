"""One verdict in several streams.

In each other stream, the campaign's batch borrows the frozen mails without their text, and the stored id.
Nothing records where else a verdict stands, so a token learns of no stream but its own.

A person chooses the streams. A rule's verdict in the milter's stream is lent to the outbound stream.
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
from mailflock.errors import InputError, StoreError
from mailflock.features.audit.idempotency import change_once
from mailflock.features.audit.trail import Author, Event
from mailflock.features.verdicts import verdicts
from mailflock.store.look_up import look_up
from mailflock.store.queries import ALIASES, Alias, batch_named, find_batch, ids_of_batch
from mailflock.store.stream import Stream
from mailflock.store.tables import LOANS
from mailflock.store.transaction import Transaction

_ASKED = 9
_MOST_CLEARED = 32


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
                with suppress(InputError):  # A lent verdict may have ended with the rule's.
                    verdicts.lift(stream, each.batch.id, author)

    def lift(self, author: Author) -> None:
        self._in_all(verdicts.lift, author)

    def undo(self, author: Author) -> None:
        self._in_all(verdicts.undo, author)

    def _lend(self, source: LoadedBatch, known: bytes | None, author: Author, tx: Transaction) -> None:
        """Gives the verdict in another stream, but never over one that a person gave there."""
        own = _borrower(tx, source, known, self.model)
        if known or not own.verdict or own.verdict.rule:
            verdicts.repin(tx, own, _borrowed(tx, own, source, source.verdict), "set", author)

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


def lend_rule_verdicts(stream: Stream, outbound: Stream, model: Model) -> None:
    """Makes the outbound stream follow each verdict that has changed.

    The commit that changes a verdict also leaves a record in `LOANS`, which goes only once this is done.
    So after a kill or a failure of the store, the sweep tries again.
    """

    def close(batch_id: bytes, state: str, tx: Transaction) -> None:
        if LOANS.get(tx, batch_id) == state:
            LOANS.put(tx, batch_id, None)

    with suppress(StoreError):
        for batch_id, state in LOANS.scan(stream):
            outbound.transact(partial(_follow, stream, batch_id, model))
            # If another worker has closed a later record meanwhile, this one may have lent what has ended.
            while (latest := LOANS.get(stream, batch_id) or "") != state:
                state = latest
                outbound.transact(partial(_follow, stream, batch_id, model))
            stream.transact(partial(close, batch_id, state))


def _follow(stream: Stream, batch_id: bytes, model: Model, tx: Transaction) -> None:
    """Lends, updates or ends a rule's verdict, but leaves what the other stream has decided itself."""
    found = filter(None, (find_batch(tx, each) for each in ids_of_batch(stream, batch_id)))
    there, source = list({each.batch.id: each for each in found}.values()), find_batch(stream, batch_id)
    if not source or not source.holds_back or not (verdict := source.verdict):
        for own in there:
            if own.pin and own.verdict and own.verdict.is_lent:
                author = Author("mailflock", "the verdict that it followed has ended")
                verdicts.repin(tx, own, replace(own.pin, verdict=None), "expired", author)
    elif verdict.rule and source.pin:
        for own in there or [_borrower(tx, source, None, model)]:
            if own.verdict.is_lent if own.verdict else not own.batch.is_overruled:
                # Evidence in that stream may have extended the verdict to mails of its own.
                groups = own.pin.judged if own.pin and own.verdict else ()
                local = [group for group in groups if tx.mails([each.id for each in group])]
                lent = replace(verdict, is_lent=True).also_judging([*local, *source.pin.judged])
                if (pin := _borrowed(tx, own, source, lent)) != own.pin:
                    event: Event = "extended" if _given_at(own) == verdict.time else "set"
                    verdicts.repin(tx, own, pin, event, Author(verdict.by, verdict.note))


def _borrower(tx: Transaction, source: LoadedBatch, known: bytes | None, model: Model) -> LoadedBatch:
    """Returns the campaign's batch in another stream, which is empty if it has none yet."""
    own = find_batch(tx, known or source.batch.id) or find_batch(tx, _batch_there(tx, source, model))
    return own or empty_batch(tx.now, source.batch.id).with_counts(first_time=tx.now, last_time=tx.now)


def _borrowed(tx: Transaction, own: LoadedBatch, source: LoadedBatch, verdict: Verdict | None) -> Pin:
    """Returns a batch's pin with the source's frozen mails and id, and makes that id lead to the batch."""
    pin, theirs = own.pin or Pin(is_borrowed=True), (source.pin or Pin()).edited(Member.without_text)
    for group in theirs.groups:
        pin = pin.including(group)
    if source.batch.id not in own.ids:
        pin = replace(pin, merged=(*pin.merged, source.batch.id))
        ALIASES.put(tx, source.batch.id, Alias(own.batch.id))
    cleared = tuple({each.id: each for each in pin.cleared + theirs.cleared}.values())[-_MOST_CLEARED:]
    return replace(pin, verdict=verdict, lingers=None, cleared=cleared)


def _batch_there(tx: Transaction, source: LoadedBatch, model: Model) -> bytes | None:
    """Returns the batch that most of the frozen mails would join in another stream."""
    votes, asked = Counter[bytes](), source.pinned[-_ASKED:]
    for each in asked:
        match = decide(each, look_up(tx, each), model, Policy()).match
        if match and match.score > 0:
            others = list(map(fingerprint_in, match.loaded.exemplars or match.loaded.pinned))
            votes[match.loaded.batch.id] += resembles(each.fingerprint, others, model.feature_map.idf)
    return next((batch_id for batch_id, count in votes.items() if 2 * count > len(asked)), None)


def _given_at(loaded: LoadedBatch) -> float | None:
    return loaded.verdict.time if loaded.verdict else None
