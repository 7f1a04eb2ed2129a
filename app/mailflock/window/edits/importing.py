"""Adding what an export holds. Each gives None if the store has its own."""

from typing import Any

import msgspec
from msgspec.structs import replace

from mailflock.store.change import Change
from mailflock.window.batch import Batch, empty_batch
from mailflock.window.changes import replace_batch
from mailflock.window.pin import Pin
from mailflock.window.records.aliases import ALIASES
from mailflock.window.records.audit import Author, trail
from mailflock.window.records.common_blocks import CommonBlock, replace_block
from mailflock.window.records.models import CATALOGUE, ONLY
from mailflock.window.records.pinned_batches import repinned
from mailflock.window.records.records import Records
from mailflock.window.stored import Window
from mailflock.window.stream import Stream


class PinnedBatch(msgspec.Struct, frozen=True):
    pin: Pin
    batch: Batch
    """As it will be when its last mail has left the window."""


def adding_record(
    stream: Stream, records: Records[Any], key: bytes, value: Any, expires: float | None
) -> Change | None:
    change = Change()
    if records.watch(stream.window, key, change) is not None:
        return None
    if records.name == "alias" and _leads_to(stream.window, value, key):
        return None  # This store merged the two the other way round.
    if records.name == "model" and CATALOGUE.watch(stream.window, ONLY, change):
        return None  # This store has given the numbers to models of its own.
    if isinstance(value, CommonBlock):
        replace_block(change, key, None, value)
    else:
        records.put(change, key, value, expires)
    return change


def adding_pin(stream: Stream, pinned: PinnedBatch, author: Author) -> Change | None:
    batch_id, change = pinned.batch.id, Change()
    loaded = next(iter(stream.batches([batch_id])), empty_batch(batch_id))
    batch, own = loaded.batch if loaded.batch.revision else pinned.batch, loaded.pin
    # A pin that only lingers says nothing.
    if (own and (own.verdict or own.corrected or not pinned.pin.verdict)) or ALIASES.watch(
        stream.window, batch_id, change
    ):
        return None
    after = repinned(change, batch, own, pinned.pin)
    replace_batch(change, loaded, after if loaded.batch.revision else replace(after, edits=batch.edits))
    # An empty store gets the export's own entries. One that knows the batch must show why it changed.
    if pinned.pin.verdict and (loaded.batch.revision or trail(stream.window, [batch_id], 1, None).items):
        author.sign(change, batch_id, "set", None, pinned.pin.verdict)
    return change


def _leads_to(window: Window, batch_id: bytes | None, wanted: bytes) -> bool:
    while batch_id and batch_id != wanted:
        batch_id = ALIASES.get(window, batch_id)
    return batch_id == wanted
