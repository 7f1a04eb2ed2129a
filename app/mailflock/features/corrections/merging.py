"""Merging one batch into another.

The first commit makes the merge: the target takes the source's pin, verdict, counts and id. So whatever is
asked of either batch after it is done to the target. The source is left only to hand over its mails and
reports, a few at a time. If that is interrupted, the sweep finishes it.
"""

import math
import time
from functools import partial

from msgspec.structs import replace

from mailflock.engine.batch import LoadedBatch, Merging, empty_batch
from mailflock.engine.evidence import NO_EVIDENCE
from mailflock.engine.pin import Verdict
from mailflock.errors import InputError
from mailflock.features.audit.idempotency import change_once
from mailflock.features.audit.trail import Author, Entry, splits_of
from mailflock.features.corrections.corrections import add_correction, corrected_pin
from mailflock.features.evidence.reports import REPORTS, move_reports
from mailflock.features.verdicts.following import Followers, note_followers
from mailflock.features.verdicts.undoing import end_step
from mailflock.reading.limits import MAX_LINK_DOMAINS
from mailflock.store import sort_keys
from mailflock.store.members import move
from mailflock.store.queries import ALIASES, Alias, find_batch, list_members
from mailflock.store.stream import MAILS_A_COMMIT, Stream
from mailflock.store.tables import entries_under
from mailflock.store.transaction import Transaction


def merge(
    stream: Stream,
    source_id: bytes,
    target_id: bytes,
    author: Author,
    *,
    keeps_source: bool = False,
    followers: Followers = (),
) -> bytes:
    """Merges two batches, and returns the correction's key. `keeps_source` lets the source's verdict win."""

    def plan(tx: Transaction, source: LoadedBatch, target: LoadedBatch) -> bytes:
        if source.batch.id != target.batch.id:
            entry = _begin(tx, source, target, author, keeps_source=keeps_source)
            note_followers(tx, entry, followers)
            return entry.correction
        for each in tx.batches([source_id]):
            if each.batch.merging:
                return each.batch.merging.correction
        raise InputError("these are the same batch already")

    done = change_once(stream, author, [source_id, target_id], plan)
    finish_merges(stream)
    return done.correction if isinstance(done, Entry) else done


def finish_merges(stream: Stream) -> None:
    """Moves all that merges have yet to move. Whatever needs all of a batch's mails calls this first."""
    while continue_merges(stream):
        pass


def continue_merges(stream: Stream) -> bool:
    """Takes one short step of an unfinished merge, and says whether there was one."""
    unfinished = sort_keys.ids_of(entries_under(stream.window, sort_keys.UNFINISHED_MERGES, 1).items)
    for source_id in unfinished:
        stream.transact(partial(_hand_over, source_id))
    return bool(unfinished)


def verdict_after(source: LoadedBatch, target: LoadedBatch, *, keeps_source: bool = False) -> Verdict | None:
    """Returns the target's verdict, unless it has none, or has a rule's against a person's."""
    own, other = target.verdict, source.verdict
    return other if other and (keeps_source or not own or (own.rule and not other.rule)) else own


def merge_warning(source: LoadedBatch, target: LoadedBatch, *, keeps_source: bool = False) -> str | None:
    """Returns a warning if a verdict would give way to another action, or to an earlier end."""
    if after := verdict_after(source, target, keeps_source=keeps_source):
        for each in filter(None, (source.verdict, target.verdict)):
            if each.action != after.action or (after.expires or math.inf) < (each.expires or math.inf):
                return f"This merge ends the verdict {_in_words(each)}. Both batches get {_in_words(after)}."
    return None


def take_over(
    tx: Transaction, source: LoadedBatch, target: LoadedBatch, author: Author, *, keeps_source: bool
) -> LoadedBatch:
    """Returns the target with the source's frozen mails and id, and with the verdict that both get."""
    pin = corrected_pin(target)
    pin = replace(pin, merged=tuple(dict.fromkeys([*pin.merged, *source.ids])))
    verdict, own = verdict_after(source, target, keeps_source=keeps_source), target.verdict
    # These may have expired, and still need their entry.
    ending, before = source.pin and source.pin.verdict, pin.verdict
    if verdict is not own:
        pin = replace(pin, verdict=verdict, lingers=None)
        author.sign(
            tx, "inherited", target.batch.id, before=before, after=verdict, other_batch_id=source.batch.id
        )
    elif ending and ending != own:
        author.sign(tx, "replaced", source.batch.id, before=ending, after=own, other_batch_id=target.batch.id)
    # A side without a verdict now shares the other's, unless this only undoes the split that set it apart.
    is_undo = any(
        {each.batch_id, each.other_batch_id} == {source.batch.id, target.batch.id}
        for each in splits_of(tx.stream, source.batch.id)
    )
    judged = [
        group if side.verdict else [each for each in group if not is_undo and not each.standing.is_familiar]
        for side in (target, source)
        for group in corrected_pin(side).judged
    ]
    for group in corrected_pin(source).groups:
        pin = pin.including(group)
    pin = replace(pin, verdict=pin.verdict and pin.verdict.also_judging(judged))
    ALIASES.put(tx, source.batch.id, Alias(target.batch.id))
    return target.with_pin(pin.within_bounds())


def _begin(
    tx: Transaction, source: LoadedBatch, target: LoadedBatch, author: Author, *, keeps_source: bool
) -> Entry:
    sides = [(each.batch.id, each.pinned + each.exemplars) for each in (source, target)]
    target = take_over(tx, source, target, author, keeps_source=keeps_source)
    end_step(tx, source)
    end_step(tx, target)
    key = add_correction(tx, "merge", author, *sides)
    entry = author.sign(tx, "merged", source.batch.id, other_batch_id=target.batch.id, correction=key)
    # Once its exemplars have gone, no mail can join it.
    source = source.with_pin(None).with_counts(merging=Merging(target.batch.id, key))
    _write_both(tx, *move(tx, source.exemplars, source, target, exemplars=len(source.exemplars)))
    return entry


def _hand_over(source_id: bytes, tx: Transaction) -> None:
    """Moves some reports and mails of a merged batch, which goes with the last of them."""
    for source in tx.batches([source_id]):
        if not (merging := source.batch.merging):
            return
        target = _target_of(tx, merging.into, source.batch.in_window)
        reports = REPORTS.page(tx, source_id, MAILS_A_COMMIT)
        doubled = move_reports(tx, dict(reports.items), target.batch.id)
        target = target.with_counts(evidence=target.batch.evidence.plus(source.batch.evidence).less(doubled))
        members = list_members(tx, source, MAILS_A_COMMIT, descending=True).items
        members = list({each.id: each for each in source.exemplars + members}.values())
        # Any more have joined since the source was read, and the next step counts those.
        members = members[: source.batch.in_window]
        left, grown = move(tx, members, source, target, exemplars=0 if target.exemplars else 1)
        is_done = not reports.cursor and not left.batch.in_window
        _write_both(tx, left.with_counts(evidence=NO_EVIDENCE, merging=None if is_done else merging), grown)


def _target_of(tx: Transaction, batch_id: bytes, waiting: int) -> LoadedBatch:
    """Returns the batch that takes the waiting mails, which is made anew if it has gone meanwhile."""
    for each in tx.batches([batch_id]):
        if each.batch.merging:
            return _target_of(tx, each.batch.merging.into, waiting)
    return find_batch(tx, batch_id) or empty_batch(tx.now, batch_id).with_counts(
        size=waiting + 1, first_time=tx.now, last_time=tx.now, minutes={int(tx.now // 60): 1}
    )


def _write_both(tx: Transaction, source: LoadedBatch, target: LoadedBatch) -> None:
    """Writes the two batches, with all that the source has counted so far moved to the target."""
    one, other = target.batch, source.batch
    domains = tuple(dict.fromkeys(one.link_domains + other.link_domains))[:MAX_LINK_DOMAINS]
    grown = replace(one.counting(other), link_domains=domains, tallies=other.tallies | one.tallies)
    tx.put_batch(source._replace(batch=other.without_history()))
    tx.put_batch(target._replace(batch=grown))


def _in_words(verdict: Verdict) -> str:
    until = time.strftime(" until %F %R UTC", time.gmtime(verdict.expires)) if verdict.expires else ""
    return verdict.action + until
