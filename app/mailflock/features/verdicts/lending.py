"""Lending a verdict to another stream, which a rule's verdict does by itself for the outbound stream.

The campaign's batch there borrows the frozen mails without their text, and the stored id.
"""

from collections import Counter
from contextlib import suppress
from functools import partial

from msgspec.structs import replace

from mailflock.engine.batch import LoadedBatch, empty_batch, fingerprint_in
from mailflock.engine.comparing import resembles
from mailflock.engine.decide import Policy, decide
from mailflock.engine.member import Member
from mailflock.engine.model import Model
from mailflock.engine.pin import Pin, Verdict
from mailflock.errors import StoreError
from mailflock.features.audit.trail import Author, Event
from mailflock.features.verdicts import verdicts
from mailflock.features.verdicts.undoing import add_step, given_at, last_step
from mailflock.store.look_up import look_up
from mailflock.store.queries import ALIASES, Alias, find_batch, ids_of_batch
from mailflock.store.stream import Stream
from mailflock.store.tables import LOANS
from mailflock.store.transaction import Transaction

_ASKED = 9
MOST_CLEARED = 32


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
        for own in there or [borrower(tx, source, None, model)]:
            if own.verdict.is_lent if own.verdict else not own.batch.is_overruled:
                # Evidence in that stream may have extended the verdict to mails of its own.
                groups = own.pin.judged if own.pin and own.verdict else ()
                local = [group for group in groups if tx.mails([each.id for each in group])]
                lent = replace(verdict, is_lent=True).also_judging([*local, *source.pin.judged])
                if (pin := borrowed_pin(tx, own, source, lent)) != own.pin:
                    event: Event = "extended" if given_at(own) == verdict.time else "set"
                    verdicts.repin(tx, own, pin, event, Author(verdict.by, verdict.note))


def borrower(tx: Transaction, source: LoadedBatch, known: bytes | None, model: Model) -> LoadedBatch:
    """Returns the campaign's batch in another stream, which is empty if it has none yet."""
    own = find_batch(tx, known or source.batch.id) or find_batch(tx, _batch_there(tx, source, model))
    return own or empty_batch(tx.now, source.batch.id).with_counts(first_time=tx.now, last_time=tx.now)


def borrowed_pin(tx: Transaction, own: LoadedBatch, source: LoadedBatch, verdict: Verdict | None) -> Pin:
    """Returns a batch's pin with the source's frozen mails and id, and makes that id lead to the batch."""
    pin, theirs = own.pin or Pin(), (source.pin or Pin()).edited(Member.without_text)
    pin = pin if pin.groups else replace(pin, is_borrowed=True)
    for group in theirs.groups:
        pin = pin.including(group)
    if source.batch.id not in own.ids:
        pin = replace(pin, merged=(*pin.merged, source.batch.id))
        if not find_batch(tx, source.batch.id):
            ALIASES.put(tx, source.batch.id, Alias(own.batch.id))
    cleared = tuple({each.id: each for each in pin.cleared + theirs.cleared}.values())[-MOST_CLEARED:]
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


def verdict_as_lent(own: LoadedBatch, source: LoadedBatch) -> Verdict | None:
    """Returns a person's verdict as another stream gets it, which keeps only a note of its own."""
    return source.verdict and verdicts.renewed(own.verdict, replace(source.verdict, note=""), ["expires_in"])
