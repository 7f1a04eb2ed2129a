"""Makes other streams follow a person's verdict, a merge or a split.

The change's own commit leaves a record for each of them, which goes only once that one has followed.
So after a kill or a failure of the store, the sweep finishes the work.
"""

from collections.abc import Sequence
from functools import partial
from operator import attrgetter

import msgspec
from msgspec.structs import replace

from mailflock.engine.batch import LoadedBatch, id_in
from mailflock.engine.comparing import is_like
from mailflock.engine.member import Member
from mailflock.engine.model import Model
from mailflock.features.audit.trail import Author, Entry
from mailflock.features.verdicts import verdicts
from mailflock.features.verdicts.lending import MOST_CLEARED, borrowed_pin, borrower, verdict_as_lent
from mailflock.features.verdicts.undoing import STEPS, given_at
from mailflock.store.queries import find_batch
from mailflock.store.sort_keys import time_key
from mailflock.store.stream import Stream
from mailflock.store.tables import Table
from mailflock.store.transaction import Transaction

Followers = Sequence[tuple[Stream, LoadedBatch | None]]
"""The streams that are to follow a change, each with its batch if that has the verdict already."""


class Follower(msgspec.Struct, frozen=True):
    change: Entry
    """Its event says what to do: `set` or `lifted` for a verdict, or else `merged` or `split`."""
    stream: str
    batch_id: bytes | None
    last_step: float | None
    """When a person had last changed the batch's verdict. A later change is not overruled."""


FOLLOWERS = Table("follower", Follower, dated=attrgetter("change.time"), is_exported=False)
"""By the time of the change, those that have yet to follow it."""


def note_followers(tx: Transaction, change: Entry, followers: Followers) -> None:
    for stream, loaded in followers:
        batch_id = loaded.batch.id if loaded else None
        step = STEPS.get(stream, batch_id) if batch_id else None
        key = time_key(tx.now) + (batch_id or b"") + stream.name.encode()
        FOLLOWERS.add(tx, key, Follower(change, stream.name, batch_id, step.time if step else None))


def pass_changes_on(stream: Stream, streams: Sequence[Stream], model: Model) -> None:
    """Makes `streams` follow the changes in one stream, as far as they have yet to."""
    by_name = {each.name: each for each in streams}
    for key, follower in FOLLOWERS.scan(stream):
        if other := by_name.get(follower.stream):
            other.transact(partial(_follow, stream, follower, model))
            stream.transact(partial(FOLLOWERS.put, key=key, item=None))


def _follow(stream: Stream, follower: Follower, model: Model, tx: Transaction) -> None:
    change = follower.change
    source = find_batch(stream, change.batch_id)
    if not source or (change.after and given_at(source) != change.after.time):
        return
    if not follower.batch_id:
        own = borrower(tx, source, None, model)
        if not own.verdict or own.verdict.rule:  # It never replaces a verdict that a person gave there.
            _take_verdict(tx, own, source, change)
    elif (known := find_batch(tx, follower.batch_id)) and not _has_changed_since(tx, known, follower):
        if change.event == "set":
            _take_verdict(tx, known, source, change)
        elif change.event == "lifted":
            if known.pin and known.pin.verdict:  # A lent verdict may have ended with the rule's.
                pin = verdicts.with_verdict(known.pin, None, tx.now)
                verdicts.repin(tx, known, pin, "lifted", _author_of(change))
        elif (tx.stream, known.batch.id) != (stream, source.batch.id):
            _take_correction(tx, known, stream, source, change)


def _has_changed_since(tx: Transaction, own: LoadedBatch, follower: Follower) -> bool:
    step = STEPS.get(tx, own.batch.id)
    return bool(step and step.time != follower.last_step and step.request != follower.change.request)


def _take_verdict(tx: Transaction, own: LoadedBatch, source: LoadedBatch, change: Entry) -> None:
    # The same request may have ended a lent verdict here, and an undo must lead back to before that.
    step, seen = STEPS.get(tx, own.batch.id), own
    if step and step.request == change.request:
        seen = own.with_pin(step.pin).with_counts(is_overruled=step.was_overruled)
    pin = borrowed_pin(tx, own, source, verdict_as_lent(own, source))
    verdicts.repin(tx, own, pin, "set", _author_of(change), seen)


def _take_correction(
    tx: Transaction, own: LoadedBatch, stream: Stream, source: LoadedBatch, change: Entry
) -> None:
    # A rule's verdict is passed on by `lend_rule_verdicts` alone.
    verdict = verdict_as_lent(own, source) if source.verdict and not source.verdict.rule else own.verdict
    if not verdict:
        return
    gone = _split_out(stream, own, change.other_batch_id) if change.event == "split" else []
    gone_ids, kept = set(map(id_in, gone)), set(map(id_in, source.pinned))
    pin = borrowed_pin(tx, own, source, verdict).without(lambda each: each.id in gone_ids)
    judged = [each for group in pin.judged for each in group]
    # Mail that cannot be told from the judged stays under the verdict, as it does where it was split.
    freed = [each.frozen().without_text() for each in gone if not any(is_like(one, each) for one in judged)]
    # What a split had freed is the batch's own again once it is merged back.
    kept -= set(map(id_in, source.pin.cleared if source.pin else ()))
    cleared = {each.id: each for each in (*pin.cleared, *freed) if each.id not in kept}
    pin = replace(pin, cleared=tuple(cleared.values())[-MOST_CLEARED:])
    verdicts.repin(tx, own, pin, "followed", _author_of(change))


def _author_of(change: Entry) -> Author:
    """Returns the author without the note, as the stream may be another customer's."""
    return Author(change.by, request=change.request)


def _split_out(stream: Stream, follower: LoadedBatch, made_id: bytes) -> list[Member]:
    """Returns the mails that the follower has borrowed and a split has moved, and those that it froze."""
    made = find_batch(stream, made_id)
    if not made or made.batch.id != made_id:  # It has been merged since.
        return []
    borrowed = stream.mails([each.id for each in follower.pinned])
    return [each for each in borrowed if each.batch_id == made_id] + made.pinned
