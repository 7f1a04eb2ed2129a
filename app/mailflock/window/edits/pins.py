"""Giving a batch another pin, as a verdict does."""

from mailflock.store.change import Change
from mailflock.window.batch import LoadedBatch
from mailflock.window.changes import replace_batch
from mailflock.window.pin import Pin
from mailflock.window.records.audit import Author, Event
from mailflock.window.records.pinned_batches import repinned


def replacing_pin(loaded: LoadedBatch, pin: Pin | None, event: Event, author: Author) -> Change:
    """Puts another pin in place, and any change of verdict in the audit trail."""
    change = Change()
    replace_batch(change, loaded, repinned(change, loaded.batch, loaded.pin, pin))
    before, after = (each.verdict if each else None for each in (loaded.pin, pin))
    if before != after:
        author.sign(change, loaded.batch.id, event, before, after)
    return change
