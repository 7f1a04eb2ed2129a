"""A store's window, as it holds members and batches."""

from collections.abc import Sequence

from mailflock.store import interface
from mailflock.store.items import Codec
from mailflock.window.backlog import joins_in
from mailflock.window.batch import Batch, LoadedBatch
from mailflock.window.member import Member

Window = interface.Window[Member, Batch]
CODEC = Codec(Member, Batch)


def open_window(store: interface.Store, name: str, size: int) -> Window:
    return store.window(name, size, CODEC)


def load_batches(window: Window, ids: Sequence[bytes]) -> list[LoadedBatch]:
    """Without their pins."""
    return [
        LoadedBatch(caught_up(batch, backlog), exemplars, None, backlog, batch)
        if backlog
        else LoadedBatch(batch, exemplars)
        for batch, exemplars, backlog in window.batches(ids)
    ]


def caught_up(batch: Batch, backlog: bytes) -> Batch:
    joins = joins_in(backlog)
    return batch.joined_by(joins) if joins else batch
