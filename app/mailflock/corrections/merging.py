"""Merging one batch into another.

The members move a few at a time, and each step leaves both batches whole. The first step already sends
new mail the right way. If a merge is interrupted, asking for it again finishes it.
"""

import time

from msgspec.structs import replace

from mailflock.corrections.confirming import corrected_pin
from mailflock.corrections.kept import keep
from mailflock.errors import InputError
from mailflock.policy.audit import Author
from mailflock.window import changes
from mailflock.window.aliases import ALIASES, batch_named
from mailflock.window.batch import Batch, LoadedBatch
from mailflock.window.interface import Change
from mailflock.window.member import Member
from mailflock.window.pin import Pin
from mailflock.window.pinning import repinned
from mailflock.window.queries import list_members
from mailflock.window.stream import Stream

# Keeps a Redis script to a few milliseconds.
_STEP = 50


def merge(stream: Stream, source_id: bytes, target_id: bytes, author: Author) -> bytes:
    """Returns the correction's key. The source's verdict passes to a target that has none."""
    key, is_done = b"", False
    while not is_done:
        for _ in stream.attempts():
            source, target = batch_named(stream, source_id), batch_named(stream, target_id)
            if source.batch.id == target.batch.id:
                if key:  # Someone else finished it.
                    return key
                raise InputError("these are the same batch already")
            change, pin, kept = Change(), target.pin, key
            if not key:
                pin, kept = _announce(change, source, target, author)
            members = list_members(stream.window, source, _STEP, None, descending=True).items
            is_done = len(members) == source.batch.in_window
            _move(change, stream, members, source, target, pin, is_last=is_done)
            if stream.commit(change):
                key = kept
                break
    return key


def _announce(change: Change, source: LoadedBatch, target: LoadedBatch, author: Author) -> tuple[Pin, bytes]:
    pin, now = corrected_pin(target), time.time()
    for group in corrected_pin(source).groups:
        pin = pin.including(group)
    if source.pin and not pin.verdict_at(now) and (verdict := source.pin.verdict_at(now)):
        pin = replace(pin, verdict=verdict, lingers=None)
        author.sign(change, target.batch.id, "inherited", None, verdict, source.batch.id)
    author.sign(change, source.batch.id, "merged", other_batch_id=target.batch.id)
    sides = [(each.batch.id, each.pinned + each.exemplars) for each in (source, target)]
    return pin, keep(change, "merge", author, *sides)


def _move(
    change: Change,
    stream: Stream,
    members: list[Member],
    source: LoadedBatch,
    target: LoadedBatch,
    pin: Pin | None,
    *,
    is_last: bool,
) -> None:
    exemplars = [each for each in reversed(members) if each.id in source.batch.exemplars]
    left = changes.taken_from(change, members, source, stream.heirs(source.batch, members))
    exemplars = exemplars or ([] if target.exemplars else members[:1])
    grown = changes.given_to(change, members, source.batch, target, exemplars)
    if is_last:
        merged = (source.batch.id, *(source.pin.merged if source.pin else ()))
        pin = pin and replace(pin, merged=(*pin.merged, *merged))
        left, grown = repinned(change, left, source.pin, None), _with_history(grown, source.batch)
        ALIASES.put(change, source.batch.id, target.batch.id)
    else:
        left, grown = (
            replace(left, size=left.size - len(members)),
            replace(grown, size=grown.size + len(members)),
        )
    changes.replace_batch(change, source.batch, left)
    changes.replace_batch(
        change, target.batch, grown if pin is target.pin else repinned(change, grown, target.pin, pin)
    )


def _with_history(batch: Batch, source: Batch) -> Batch:
    domains = tuple(dict.fromkeys(batch.link_domains + source.link_domains))
    return replace(batch.counting(source), link_domains=domains, tallies=source.tallies | batch.tallies)
