"""Finding a batch by any id that it has had. A merged batch's id still resolves."""

from mailflock.errors import NotFoundError
from mailflock.window.batch import LoadedBatch
from mailflock.window.ids import public_id
from mailflock.window.records.held import held_under
from mailflock.window.records.records import Records
from mailflock.window.stream import Stream

ALIASES = Records("alias", bytes)


def find_batch(stream: Stream, batch_id: bytes | None) -> LoadedBatch | None:
    while batch_id:
        for loaded in stream.batches([batch_id]):
            return loaded
        batch_id = ALIASES.get(stream.window, batch_id)
    return None


def batch_named(stream: Stream, batch_id: bytes) -> LoadedBatch:
    if loaded := find_batch(stream, batch_id):
        return loaded
    raise missing("batch", public_id(stream.name, batch_id))


def missing(kind: str, named: str) -> NotFoundError:
    return NotFoundError(f"there is no {kind} {named!r} in the window; it may have aged out or been erased")


def ids_of_batch(stream: Stream, batch_id: bytes) -> list[bytes]:
    """All that it has had, its own first. Records stay under these, also after the batch has gone."""
    loaded = find_batch(stream, batch_id)
    return list(dict.fromkeys([*(held_under(loaded) if loaded else ()), batch_id]))
