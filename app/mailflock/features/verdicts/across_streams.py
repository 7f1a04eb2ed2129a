"""One verdict in several streams.

In each other stream, the campaign's batch borrows the frozen mails without their text, and the stored id.
Nothing records where else a verdict stands, so a token learns of no stream but its own.
Another stream may be another customer's, so it never gets an operator's note.

A person chooses the streams. A rule's verdict in the milter's stream is lent to the outbound stream.
"""

import dataclasses
import os
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from typing import NamedTuple

from msgspec.structs import replace

from mailflock.engine.batch import LoadedBatch, empty_batch, fingerprint_in, id_in
from mailflock.engine.comparing import is_like, resembles
from mailflock.engine.decide import Policy, decide
from mailflock.engine.member import Member
from mailflock.engine.model import Model
from mailflock.engine.pin import Pin, Verdict
from mailflock.errors import InputError, StoreError
from mailflock.features.audit.idempotency import change_once
from mailflock.features.audit.trail import Author, Entry, Event
from mailflock.features.corrections import merging, splitting
from mailflock.features.verdicts import verdicts
from mailflock.features.verdicts.undoing import add_step, given_at, last_step
from mailflock.settings.policy import Rule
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
        before, author = self.others(), _with_request(author)
        verdicts.give(self.stream, self.batch_id, verdict, author)
        loaded = batch_named(self.stream, self.batch_id)
        if given_at(loaded) != verdict.time:  # This was a repeat.
            return
        for stream, other in before:
            if chosen is None or stream in (*chosen, self.stream):
                stream.transact(partial(self._lend, loaded, other, _elsewhere(author)))
            else:
                with suppress(InputError):  # A lent verdict may have ended with the rule's.
                    verdicts.lift(stream, other.batch.id, _elsewhere(author))
        for stream in set(chosen or ()).difference([self.stream], (each for each, _ in before)):
            stream.transact(partial(self._lend, loaded, None, _elsewhere(author)))

    def lift(self, author: Author) -> None:
        self._in_all(verdicts.lift, self.others(), author)

    def undo(self, author: Author) -> None:
        """Takes back a person's last change of the verdict, in each stream where it is still the last."""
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
        target = self._replace(batch_id=target_id)
        sharing = self.others() + target.others()
        key = merging.merge(self.stream, self.batch_id, target_id, author, keeps_source=keeps_source)
        target._pass_on(sharing, b"", author)
        return key

    def split(self, wanted: splitting.Wanted, author: Author, rules: Sequence[Rule] = ()) -> Entry:
        """Splits the batch, and returns the audit entry. The mail goes free wherever the verdict stands."""
        entry = splitting.split(self.stream, wanted, author, rules)
        self._pass_on(self.others(), entry.other_batch_id, author)
        return entry

    def _lend(self, source: LoadedBatch, known: LoadedBatch | None, author: Author, tx: Transaction) -> None:
        """Gives the verdict in another stream, but never over one that a person gave there."""
        own = _borrower(tx, source, known.batch.id if known else None, self.model)
        if known or not own.verdict or own.verdict.rule:
            verdicts.repin(
                tx, own, _borrowed(tx, own, source, _verdict_for(own, source)), "set", author, known
            )

    def _pass_on(self, sharing: list[tuple[Stream, LoadedBatch]], made_id: bytes, author: Author) -> None:
        """Makes the batches that shared the verdict follow a merge, or the split that made a batch."""
        loaded, made = batch_named(self.stream, self.batch_id), find_batch(self.stream, made_id)
        for stream, other in sharing:
            frozen = self.stream.mails([each.id for each in other.pinned]) if made else []
            gone = [each for each in frozen if each.batch_id == made_id] + (made.pinned if made else [])
            if (stream, other.batch.id) != (self.stream, loaded.batch.id):
                stream.transact(partial(self._correct, loaded, other.batch.id, gone, _elsewhere(author)))

    def _correct(
        self, source: LoadedBatch, batch_id: bytes, gone: list[Member], author: Author, tx: Transaction
    ) -> None:
        own = _borrower(tx, source, batch_id, self.model)
        # A rule's verdict is passed on by `lend_rule_verdicts` alone.
        verdict = _verdict_for(own, source) if source.verdict and not source.verdict.rule else own.verdict
        if not verdict:
            return
        gone_ids, kept = set(map(id_in, gone)), set(map(id_in, source.pinned))
        pin = _borrowed(tx, own, source, verdict).without(lambda each: each.id in gone_ids)
        judged = [each for group in pin.judged for each in group]
        # Mail that cannot be told from the judged stays under the verdict, as it does where it was split.
        freed = [
            each.frozen().without_text() for each in gone if not any(is_like(one, each) for one in judged)
        ]
        # What a split had freed is the batch's own again once it is merged back.
        kept -= set(map(id_in, source.pin.cleared if source.pin else ()))
        cleared = {each.id: each for each in (*pin.cleared, *freed) if each.id not in kept}
        pin = replace(pin, cleared=tuple(cleared.values())[-_MOST_CLEARED:])
        verdicts.repin(tx, own, pin, "followed", author)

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
                        change(stream, other.batch.id, _elsewhere(author, other.batch.state))

        in_others(lending=False)
        change(self.stream, self.batch_id, author)
        in_others(lending=True)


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
            lenders = filter(None, (find_batch(stream, each) for each in own.ids))
            is_lent_by_another = given_at(own) in map(given_at, lenders)
            if own.pin and own.verdict and own.verdict.is_lent and not is_lent_by_another:
                author = Author("mailflock", "the verdict that it followed has ended")
                verdicts.repin(tx, own, verdicts.with_verdict(own.pin, None, tx.now), "expired", author)
                if source and (step := last_step(stream, source)):  # An undo of that brings this back too.
                    add_step(tx, own.batch.id, own, None, step.request)
    elif verdict.rule and source.pin:
        for own in there or [_borrower(tx, source, None, model)]:
            if own.verdict.is_lent if own.verdict else not own.batch.is_overruled:
                # Evidence in that stream may have extended the verdict to mails of its own.
                groups = own.pin.judged if own.pin and own.verdict else ()
                local = [group for group in groups if tx.mails([each.id for each in group])]
                lent = replace(verdict, is_lent=True).also_judging([*local, *source.pin.judged])
                if (pin := _borrowed(tx, own, source, lent)) != own.pin:
                    event: Event = "extended" if given_at(own) == verdict.time else "set"
                    verdicts.repin(tx, own, pin, event, Author(verdict.by, verdict.note))


def _borrower(tx: Transaction, source: LoadedBatch, known: bytes | None, model: Model) -> LoadedBatch:
    """Returns the campaign's batch in another stream, which is empty if it has none yet."""
    own = find_batch(tx, known or source.batch.id) or find_batch(tx, _batch_there(tx, source, model))
    return own or empty_batch(tx.now, source.batch.id).with_counts(first_time=tx.now, last_time=tx.now)


def _borrowed(tx: Transaction, own: LoadedBatch, source: LoadedBatch, verdict: Verdict | None) -> Pin:
    """Returns a batch's pin with the source's frozen mails and id, and makes that id lead to the batch."""
    pin, theirs = own.pin or Pin(), (source.pin or Pin()).edited(Member.without_text)
    pin = pin if pin.groups else replace(pin, is_borrowed=True)
    for group in theirs.groups:
        pin = pin.including(group)
    if source.batch.id not in own.ids:
        pin = replace(pin, merged=(*pin.merged, source.batch.id))
        if not find_batch(tx, source.batch.id):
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


def _verdict_for(own: LoadedBatch, source: LoadedBatch) -> Verdict | None:
    """Returns a person's verdict as another stream gets it, which keeps only a note of its own."""
    return source.verdict and verdicts.renewed(own.verdict, replace(source.verdict, note=""), ["expires_in"])


def _elsewhere(author: Author, *seen: str) -> Author:
    return dataclasses.replace(author, note="", seen=frozenset(seen))


def _with_request(author: Author) -> Author:
    return author if author.request else dataclasses.replace(author, request=os.urandom(8))
