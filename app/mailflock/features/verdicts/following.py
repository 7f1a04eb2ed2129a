"""Makes the other streams of a verdict follow a merge or a split.

The correction's own commit leaves a record for each of them, which goes only once that one has followed.
So after a kill or a failure of the store, the sweep finishes the work.
"""

from collections.abc import Sequence
from functools import partial

import msgspec
from msgspec.structs import replace

from mailflock.engine.batch import LoadedBatch, id_in
from mailflock.engine.comparing import is_like
from mailflock.engine.member import Member
from mailflock.features.audit.trail import Author, Entry
from mailflock.features.verdicts import verdicts
from mailflock.features.verdicts.lending import MOST_CLEARED, borrowed_pin, verdict_as_lent
from mailflock.features.verdicts.undoing import STEPS
from mailflock.store.queries import find_batch
from mailflock.store.stream import Stream
from mailflock.store.tables import Table, by_time
from mailflock.store.transaction import Transaction

Followers = Sequence[tuple[Stream, LoadedBatch]]
"""The other batches that have the verdict of one that is being merged or split."""


class Follower(msgspec.Struct, frozen=True):
    correction: Entry
    stream: str
    batch_id: bytes
    last_step: float | None
    """When a person had last changed its verdict. A later change is not overruled."""

    @property
    def time(self) -> float:
        return self.correction.time


FOLLOWERS = Table("follower", Follower, dated=by_time, is_exported=False)
"""By correction, the batches that have yet to follow it."""


def note_followers(tx: Transaction, correction: Entry, followers: Followers) -> None:
    for stream, loaded in followers:
        step = STEPS.get(stream, batch_id := loaded.batch.id)
        follower = Follower(correction, stream.name, batch_id, step.time if step else None)
        FOLLOWERS.add(tx, correction.correction + batch_id + stream.name.encode(), follower)


def pass_corrections_on(stream: Stream, streams: Sequence[Stream]) -> None:
    """Makes the batches in `streams` follow the merges and splits of one stream, as far as they have to."""
    by_name = {each.name: each for each in streams}
    for key, follower in FOLLOWERS.scan(stream):
        if other := by_name.get(follower.stream):
            other.transact(partial(_follow, stream, follower))
            stream.transact(partial(FOLLOWERS.put, key=key, item=None))


def _follow(stream: Stream, follower: Follower, tx: Transaction) -> None:
    entry = follower.correction
    source, own = find_batch(stream, entry.batch_id), find_batch(tx, follower.batch_id)
    if not source or not own or (tx.stream, own.batch.id) == (stream, source.batch.id):
        return
    step = STEPS.get(tx, own.batch.id)
    # A rule's verdict is passed on by `lend_rule_verdicts` alone.
    verdict = verdict_as_lent(own, source) if source.verdict and not source.verdict.rule else own.verdict
    if not verdict or (step and step.time != follower.last_step):
        return
    gone = _split_out(stream, own, entry.other_batch_id) if entry.event == "split" else []
    gone_ids, kept = set(map(id_in, gone)), set(map(id_in, source.pinned))
    pin = borrowed_pin(tx, own, source, verdict).without(lambda each: each.id in gone_ids)
    judged = [each for group in pin.judged for each in group]
    # Mail that cannot be told from the judged stays under the verdict, as it does where it was split.
    freed = [each.frozen().without_text() for each in gone if not any(is_like(one, each) for one in judged)]
    # What a split had freed is the batch's own again once it is merged back.
    kept -= set(map(id_in, source.pin.cleared if source.pin else ()))
    cleared = {each.id: each for each in (*pin.cleared, *freed) if each.id not in kept}
    pin = replace(pin, cleared=tuple(cleared.values())[-MOST_CLEARED:])
    verdicts.repin(tx, own, pin, "followed", Author(entry.by, request=entry.request))


def _split_out(stream: Stream, follower: LoadedBatch, made_id: bytes) -> list[Member]:
    """Returns the mails that the follower has borrowed and a split has moved, and those that it froze."""
    made = find_batch(stream, made_id)
    if not made or made.batch.id != made_id:  # It has been merged since.
        return []
    borrowed = stream.mails([each.id for each in follower.pinned])
    return [each for each in borrowed if each.batch_id == made_id] + made.pinned
