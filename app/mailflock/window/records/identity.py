"""A mark in each stream, by which a running worker knows that the store has lost what it had."""

import os
import time

import msgspec

from mailflock.store.change import Change
from mailflock.window.records.records import Records
from mailflock.window.stored import Window


class Identity(msgspec.Struct, frozen=True):
    id: bytes
    emptied: float = 0.0
    """When a worker found that the mark before this one was gone."""


IDENTITY = Records("identity", Identity)
_ONLY = b"."


def identity_of(window: Window, known: Identity | None) -> Identity:
    """`known` is what this worker last saw."""
    while True:
        stored = IDENTITY.watch(window, _ONLY, change := Change())
        found = stored or Identity(os.urandom(8))
        if known and known.id != found.id and not found.emptied:
            found = Identity(found.id, time.time())
        IDENTITY.put(change, _ONLY, found)
        if found == stored or window.commit(change):
            return found


def restoring(window: Window) -> Change:
    """After an import, which is the answer to a store that came back empty."""
    if stored := IDENTITY.watch(window, _ONLY, change := Change()):
        IDENTITY.put(change, _ONLY, Identity(stored.id))
    return change
