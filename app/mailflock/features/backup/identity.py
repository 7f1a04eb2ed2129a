"""A mark in each stream, by which a running worker knows that the store has lost what it had."""

import os

import msgspec

from mailflock.store.stream import Stream
from mailflock.store.tables import ONLY, Table
from mailflock.store.transaction import Transaction


class Identity(msgspec.Struct, frozen=True):
    id: bytes
    emptied: float = 0.0
    """When a worker found that the mark before this one was gone."""


IDENTITY = Table("identity", Identity, is_exported=False)


def identity_of(stream: Stream, known: Identity | None) -> Identity:
    """Returns the stream's mark, which it makes if there is none. `known` is what this worker last saw."""

    def plan(tx: Transaction) -> Identity:
        stored = IDENTITY.get(tx, ONLY)
        found = stored or Identity(os.urandom(8))
        if known and known.id != found.id and not found.emptied:
            found = Identity(found.id, tx.now)
        if found != stored:
            IDENTITY.put(tx, ONLY, found)
        return found

    return stream.transact(plan)
