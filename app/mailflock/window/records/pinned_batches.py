"""Reading and writing pins. A pin changes only with its batch's revision, so every writer sees it."""

from msgspec.structs import replace

from mailflock.store.change import Change, Posting
from mailflock.window import index, sort_keys
from mailflock.window.batch import Batch, LoadedBatch
from mailflock.window.pin import Pin
from mailflock.window.records.records import Records, time_key
from mailflock.window.stored import Window

PINS = Records("pin", Pin)


def with_pins(window: Window, batches: list[LoadedBatch]) -> list[LoadedBatch]:
    if not (pinned := [each.batch.id for each in batches if each.batch.pinned]):
        return batches
    pins = PINS.get_all(window, pinned)
    return [each._replace(pin=pins.get(each.batch.id)) for each in batches]


def repinned(change: Change, batch: Batch, before: Pin | None, after: Pin | None) -> Batch:
    """Adds to `change` all but the batch itself, which it returns. A pin that says nothing is dropped."""
    after = after if after and (after.verdict or after.corrected or after.lingers) else None
    keys_before, keys_after = pinned_keys(before), pinned_keys(after)
    change.postings += [Posting(index.pinned(key), batch.id, 0) for key in keys_before - keys_after]
    change.postings += [Posting(index.pinned(key), batch.id, index.PINS_PER_KEY) for key in keys_after]
    change.drop_entries += _entries(batch.id, before)
    change.put_entries += _entries(batch.id, after)
    if after:
        PINS.put(change, batch.id, after)
    elif before:
        PINS.drop(change, batch.id)
    return replace(batch, pinned=after is not None, edits=batch.edits + 1)


def pinned_keys(pin: Pin | None) -> set[bytes]:
    return index.keys_of(pin.members) | index.blocks_of(pin.members) if pin else set()


def _entries(batch_id: bytes, pin: Pin | None) -> list[bytes]:
    if not pin:
        return []
    given, ends = (pin.verdict.time, pin.verdict.expires) if pin.verdict else (None, pin.lingers)
    times = {sort_keys.VERDICTS: given, sort_keys.VERDICT_ENDS: ends}
    return [prefix + time_key(time) + batch_id for prefix, time in times.items() if time]
