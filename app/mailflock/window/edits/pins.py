"""Giving a batch another pin, as a verdict does."""

import time

from msgspec.structs import replace

from mailflock.store.change import Change
from mailflock.window.batch import Batch, LoadedBatch
from mailflock.window.changes import replace_batch
from mailflock.window.pin import Pin, Verdict
from mailflock.window.records.aliases import ALIASES
from mailflock.window.records.audit import Author, Event
from mailflock.window.records.held import held_under
from mailflock.window.records.pinned_batches import repinned


def pin_for(loaded: LoadedBatch, verdict: Verdict) -> Pin:
    """A verdict is about the batch as it is now, so today's exemplars are frozen."""
    pin = loaded.pin or Pin()
    if pin.lingers and not (pin.corrected or pin.is_borrowed) and loaded.exemplars:
        pin = Pin()
    known = {each.id for each in pin.members}
    froze = tuple(each.id for each in loaded.exemplars if known and each.id not in known)
    return replace(pin.including(loaded.exemplars), verdict=replace(verdict, froze=froze), lingers=None)


def replacing_pin(loaded: LoadedBatch, pin: Pin | None, event: Event, author: Author) -> Change:
    """Puts another pin in place, and any change of verdict in the audit trail."""
    change, batch = Change(), loaded.batch
    before, after = (each.verdict if each else None for each in (loaded.pin, pin))
    if before and before.rule and event in ("lifted", "undone"):
        batch = replace(batch, is_overruled=True)
    replace_batch(change, loaded, repinned(change, batch, loaded.pin, pin))
    if before != after:
        author.sign(change, loaded.batch.id, event, before, after)
    return change


def borrowing(loaded: LoadedBatch, source: LoadedBatch, author: Author) -> Change:
    """From a batch of another stream. Its id leads here from now on."""
    pin, lent = loaded.pin or Pin(is_borrowed=True), source.batch.id
    for group in source.pin.groups if source.pin else ():
        pin = pin.including(each.without_text() for each in group)
    is_new = lent not in held_under(loaded)
    pin = replace(pin, verdict=source.verdict, lingers=None, merged=pin.merged + (lent,) * is_new)
    change = replacing_pin(loaded, pin, "set", author)
    if is_new:
        ALIASES.put(change, lent, loaded.batch.id)
    return change


def unseen_batch(batch_id: bytes) -> LoadedBatch:
    """One of which a stream has had no mail yet."""
    now = time.time()
    return LoadedBatch(Batch(batch_id, first_time=now, last_time=now), [])
