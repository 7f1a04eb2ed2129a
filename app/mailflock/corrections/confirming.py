"""Confirming that a batch is right as it is."""

from msgspec.structs import replace

from mailflock.corrections.kept import keep
from mailflock.errors import InputError
from mailflock.policy.audit import Author
from mailflock.window.aliases import batch_named
from mailflock.window.batch import LoadedBatch
from mailflock.window.changes import replace_batch
from mailflock.window.interface import Change
from mailflock.window.pin import Pin
from mailflock.window.pinning import repinned
from mailflock.window.stream import Stream


def confirm(stream: Stream, batch_id: bytes, author: Author) -> bytes:
    """Returns the correction's key."""
    for _ in stream.attempts():
        loaded, change = batch_named(stream, batch_id), Change()
        if len({each.id for each in loaded.pinned + loaded.exemplars}) < 2:
            raise InputError("a batch of one mail says nothing about what belongs together")
        replace_batch(change, loaded.batch, repinned(change, loaded.batch, loaded.pin, corrected_pin(loaded)))
        key = keep(change, "confirm", author, (loaded.batch.id, loaded.pinned + loaded.exemplars))
        author.sign(change, loaded.batch.id, "confirmed")
        if stream.commit(change):
            break
    return key


def corrected_pin(loaded: LoadedBatch) -> Pin:
    return replace((loaded.pin or Pin()).including(loaded.exemplars), corrected=True)
