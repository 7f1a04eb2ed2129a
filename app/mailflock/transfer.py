"""Carrying what outlasts the window from one store to another, of either kind.

An import only adds. Each record is one commit, and what the store has under the same key stays. So it can
run beside the service, and running it again finishes one that was interrupted.
"""

from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import msgspec
from msgspec.structs import replace

from mailflock import published
from mailflock.corrections.kept import Correction
from mailflock.errors import InputError
from mailflock.policy.alerts import Alert
from mailflock.policy.audit import Entry
from mailflock.policy.queue_ids import Held
from mailflock.settings import Settings
from mailflock.transfer_file import Line, checked, readable, restored
from mailflock.window import orders
from mailflock.window.aliases import ALIASES
from mailflock.window.batch import Batch
from mailflock.window.changes import replace_batch
from mailflock.window.interface import Change, Store, Window
from mailflock.window.pin import Pin
from mailflock.window.pinning import PINS, repinned
from mailflock.window.records import Records, entries_under
from mailflock.window.stream import Stream

_STEP = 500


class PinnedBatch(msgspec.Struct, frozen=True):
    pin: Pin
    batch: Batch
    """As it will be when its last mail has left the window."""


# By the names under which they are stored. Excerpts go with their mails, and a service notes its own
# configuration, so those two are not here.
KINDS: dict[str, Any] = {
    "pin": PinnedBatch,
    "alias": bytes,
    "correction": Correction,
    "held": Held,
    "alert": Alert,
    "outbox": int,
    "audit": Entry,
    "batch-audit": Entry,
    # The catalogue last, so that no worker follows it to a model that has yet to come.
    "model": bytes,
    "catalogue": published.Catalogue,
}
_RECORDS = {name: Records(name, kind) for name, kind in KINDS.items() if kind is not PinnedBatch}


class Record(NamedTuple):
    kind: str
    stream: str
    key: bytes
    value: Any
    expires: float | None


def streams_of(store: Store, settings: Settings) -> dict[str, Stream]:
    size = settings.window_size
    windows = {name: store.window(name, size) for name in settings.streams}
    windows[published.WINDOW] = published.models_window(store)
    return {name: Stream(name, window, size) for name, window in windows.items()}


def lines_of(stream: Stream) -> Iterator[Line]:
    for batch_id, _ in PINS.scan(stream.window):
        for batch, _, pin in stream.batches([batch_id]):
            if pin:
                emptied = replace(batch, revision=0, exemplars=(), in_window=0, excerpted=())
                yield Line("pin", stream.name, batch_id.hex(), readable(PinnedBatch(pin, emptied)))
    for name, records in _RECORDS.items():
        found = list(records.scan(stream.window))
        # Read afterwards, or a record that came meanwhile would be exported to stay for ever.
        expiries = _expiries(stream.window, name.encode() + b":") if found else {}
        for key, value in found:
            yield Line(name, stream.name, key.hex(), readable(value), expiries.get(key))


def records_in(file: Iterable[bytes], streams: Iterable[str]) -> list[Record]:
    """All of them, or an `InputError`."""
    records, known = [], {*streams, published.WINDOW}
    for number, text in enumerate(checked(file), 2):
        try:
            line = msgspec.json.decode(text, type=Line)
            if line.kind not in KINDS:
                raise ValueError(f"this mailflock does not know the kind {line.kind!r}")
            if line.stream not in known:
                raise ValueError(f"it has the stream {line.stream!r}, which is not in `streams`")
            value = restored(line.value, KINDS[line.kind])
            records.append(Record(line.kind, line.stream, bytes.fromhex(line.key), value, line.expires))
        except (ValueError, TypeError, RecursionError) as error:
            raise InputError(f"line {number}: {error}") from error
    return records


def add(stream: Stream, record: Record) -> bool:
    """False if the store has its own."""
    for _ in stream.attempts():
        change = _adding_pin(stream, record.value) if record.kind == "pin" else _adding(stream, record)
        if not change or stream.window.commit(change) is not None:
            break
    return change is not None


def _adding(stream: Stream, record: Record) -> Change | None:
    records, change = _RECORDS[record.kind], Change()
    if records.watch(stream.window, record.key, change) is not None:
        return None
    if record.kind == "alias" and _leads_to(stream.window, record.value, record.key):
        return None  # This store merged the two the other way round.
    if record.kind == "model" and published.CATALOGUE.watch(stream.window, published.ONLY, change):
        return None  # This store has given the numbers to models of its own.
    records.put(change, record.key, record.value, record.expires)
    return change


def _adding_pin(stream: Stream, pinned: PinnedBatch) -> Change | None:
    batch_id, change = pinned.batch.id, Change()
    batch, _, own = next(iter(stream.batches([batch_id])), (None, None, None))
    # A pin that only lingers says nothing.
    if (own and (own.verdict or own.corrected or not pinned.pin.verdict)) or ALIASES.watch(
        stream.window, batch_id, change
    ):
        return None
    replace_batch(change, batch or Batch(batch_id), repinned(change, batch or pinned.batch, own, pinned.pin))
    return change


def _leads_to(window: Window, batch_id: bytes | None, wanted: bytes) -> bool:
    while batch_id and batch_id != wanted:
        batch_id = ALIASES.get(window, batch_id)
    return batch_id == wanted


def _expiries(window: Window, prefix: bytes) -> dict[bytes, float]:
    """By key. Of several, the earliest is the one that counts."""
    found: dict[bytes, float] = {}
    cursor = None
    while True:
        page = entries_under(window, orders.EXPIRIES, _STEP, cursor)
        for entry in (each.removeprefix(orders.EXPIRIES) for each in page.items):
            if entry.startswith(prefix, 8):
                found.setdefault(entry[8:].removeprefix(prefix), int.from_bytes(entry[:8]) / 1e6)
        if not (cursor := page.cursor):
            return found
