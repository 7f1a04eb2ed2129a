"""Merging one batch into another.

The members move a few at a time, and each step leaves both batches whole. The first step records the merge
and sends new mail to the target. If a merge is interrupted, asking for it again finishes it.
"""

import math
from typing import NamedTuple

from msgspec.structs import replace

from mailflock.errors import InputError
from mailflock.store.change import Change
from mailflock.window import changes
from mailflock.window.batch import Batch, LoadedBatch, Merging
from mailflock.window.edits.confirming import corrected_pin
from mailflock.window.edits.reporting import reports_moved
from mailflock.window.ids import public_id
from mailflock.window.member import Member
from mailflock.window.pin import Pin, Verdict
from mailflock.window.queries import list_members
from mailflock.window.records.aliases import ALIASES, find_batch
from mailflock.window.records.audit import Author
from mailflock.window.records.corrections import add_correction
from mailflock.window.records.excerpts import MAX_LINK_DOMAINS
from mailflock.window.records.held import held_under
from mailflock.window.records.pinned_batches import repinned
from mailflock.window.records.reports import REPORTS
from mailflock.window.stream import Stream

# Keeps a Redis script to a few milliseconds.
_STEP = 50


class MergeStep(NamedTuple):
    change: Change
    key: bytes
    """The correction's."""
    is_last: bool


def verdict_after(source: LoadedBatch, target: LoadedBatch, *, keeps_source: bool = False) -> Verdict | None:
    """The target's, unless it has none, or has a rule's against a person's."""
    own, other = target.verdict, source.verdict
    return other if other and (keeps_source or not own or (own.rule and not other.rule)) else own


def verdict_ended(source: LoadedBatch, target: LoadedBatch, *, keeps_source: bool = False) -> Verdict | None:
    """One that would give way to another action, or to an earlier end."""
    if after := verdict_after(source, target, keeps_source=keeps_source):
        for each in filter(None, (source.verdict, target.verdict)):
            if each.action != after.action or (after.expires or math.inf) < (each.expires or math.inf):
                return each
    return None


def merging(
    stream: Stream, source: LoadedBatch, target: LoadedBatch, author: Author, *, keeps_source: bool
) -> MergeStep:
    change, pin, key = Change(), target.pin, b""
    for each in (source, target):
        if (begun := each.batch.merging) and (other := find_batch(stream, begun.into)):
            if each is target or other.batch.id != target.batch.id:
                one, two = (public_id(stream.name, named.batch.id) for named in (each, other))
                raise InputError(f"{one} is being merged into {two}; ask for that merge again to finish it")
            key = begun.correction
    if not key:
        pin, key = _announce(change, source, target, author, keeps_source=keeps_source)
    reports = REPORTS.page(stream.window, source.batch.id, _STEP, None)
    # Of those listed, some may have joined since the batch was read.
    listed = list_members(stream.window, source, _STEP, None, descending=True).items[: source.batch.in_window]
    # The batch goes with its last mail, so its reports move first.
    members = [] if reports.cursor else listed
    left, grown = _moved(change, stream, members, source, target)
    left, grown = reports_moved(stream.window, change, dict(reports.items), left, grown)
    if not reports.cursor and len(members) == source.batch.in_window:
        left, grown = repinned(change, left, source.pin, None), _with_history(grown, left)
        ALIASES.put(change, source.batch.id, target.batch.id)
    else:
        left = replace(left, size=left.size - len(members), merging=Merging(target.batch.id, key))
        grown = replace(grown, size=grown.size + len(members))
    changes.replace_batch(change, source, left)
    changes.replace_batch(
        change, target, grown if pin is target.pin else repinned(change, grown, target.pin, pin)
    )
    return MergeStep(change, key, source.batch.id in change.drop_batches)


def _announce(
    change: Change, source: LoadedBatch, target: LoadedBatch, author: Author, *, keeps_source: bool
) -> tuple[Pin, bytes]:
    pin = corrected_pin(target)
    pin = replace(pin, merged=(*pin.merged, *held_under(source)))
    for group in corrected_pin(source).groups:
        pin = pin.including(group)
    verdict, own = verdict_after(source, target, keeps_source=keeps_source), target.verdict
    if verdict is own and source.verdict:
        author.sign(change, source.batch.id, "replaced", source.verdict, own, target.batch.id)
    elif verdict is not own:
        pin = replace(pin, verdict=verdict, lingers=None)
        author.sign(change, target.batch.id, "inherited", own, verdict, source.batch.id)
    sides = [(each.batch.id, each.pinned + each.exemplars) for each in (source, target)]
    key = add_correction(change, "merge", author, *sides)
    author.sign(change, source.batch.id, "merged", other_batch_id=target.batch.id, correction=key)
    return pin.within_bounds(), key


def _moved(
    change: Change, stream: Stream, members: list[Member], source: LoadedBatch, target: LoadedBatch
) -> tuple[Batch, Batch]:
    exemplars = [each for each in reversed(members) if each.id in source.batch.exemplars]
    left = changes.taken_from(change, members, source, stream.heirs(source.batch, members))
    exemplars = exemplars or ([] if target.exemplars else members[:1])
    return left, changes.given_to(change, members, source.batch, target, exemplars)


def _with_history(batch: Batch, source: Batch) -> Batch:
    domains = tuple(dict.fromkeys(batch.link_domains + source.link_domains))[:MAX_LINK_DOMAINS]
    return replace(batch.counting(source), link_domains=domains, tallies=source.tallies | batch.tallies)
