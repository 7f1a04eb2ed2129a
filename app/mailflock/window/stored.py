"""A store's window, as it holds members and batches."""

from collections.abc import Sequence

from mailflock.store import interface
from mailflock.store.items import Codec
from mailflock.window.batch import Batch, LoadedBatch
from mailflock.window.member import Member

Window = interface.Window[Member, Batch]
CODEC = Codec(Member, Batch)


def open_window(store: interface.Store, name: str, size: int) -> Window:
    return store.window(name, size, CODEC)


def load_batches(window: Window, ids: Sequence[bytes]) -> list[LoadedBatch]:
    """Without their pins."""
    return [LoadedBatch(batch, exemplars) for batch, exemplars in window.batches(ids)]
