"""Confirming that a batch is right as it is."""

import time

from msgspec.structs import replace

from mailflock.errors import InputError
from mailflock.store.change import Change
from mailflock.window.batch import LoadedBatch
from mailflock.window.changes import replace_batch
from mailflock.window.pin import Pin
from mailflock.window.records.aliases import ALIASES
from mailflock.window.records.audit import Author
from mailflock.window.records.corrections import add_correction
from mailflock.window.records.pinned_batches import repinned


def confirming(loaded: LoadedBatch, author: Author) -> tuple[Change, bytes]:
    """With the correction's key."""
    if len({each.id for each in loaded.pinned + loaded.exemplars}) < 2:
        raise InputError("a batch of one mail says nothing about what belongs together")
    change = Change()
    replace_batch(change, loaded, repinned(change, loaded.batch, loaded.pin, corrected_pin(loaded)))
    key = add_correction(change, "confirm", author, (loaded.batch.id, loaded.pinned + loaded.exemplars))
    author.sign(change, loaded.batch.id, "confirmed", correction=key)
    return change, key


def corrected_pin(loaded: LoadedBatch) -> Pin:
    return replace((loaded.pin or Pin()).including(loaded.exemplars), corrected=True).within_bounds()


def uncorrecting(loaded: LoadedBatch, record_age: float) -> Change:
    """The ids of batches that were merged into it then lead there only for as long as records name them."""
    change, pin = Change(), replace(loaded.pin or Pin(), corrected=False)
    replace_batch(change, loaded, repinned(change, loaded.batch, loaded.pin, pin))
    for each in () if pin.verdict else pin.merged:
        ALIASES.put(change, each, loaded.batch.id, time.time() + record_age)
    return change
