"""Carrying what outlasts the window from one store to another, of either kind.

An import only adds. Each record is one commit, and what the store has under the same key stays. So it can
run beside the service, and running it again finishes one that was interrupted.
"""

from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import msgspec
from msgspec.structs import replace

from mailflock.errors import InputError
from mailflock.operations.export_file import Line, checked, readable, restored
from mailflock.settings import Settings
from mailflock.store.interface import Store
from mailflock.store.items import ID_BYTES
from mailflock.window import sort_keys
from mailflock.window.edits.importing import PinnedBatch, adding_pin, adding_record
from mailflock.window.records.alerting.accounts import AccountVerdict
from mailflock.window.records.alerting.alerts import Alert
from mailflock.window.records.alerting.volume import Account
from mailflock.window.records.audit import Author, Entry
from mailflock.window.records.common_blocks import CommonBlock
from mailflock.window.records.corrections import Correction
from mailflock.window.records.held import Held
from mailflock.window.records.identity import restoring
from mailflock.window.records.models import MODELS_WINDOW, Catalogue, models_window
from mailflock.window.records.pinned_batches import PINS
from mailflock.window.records.privacy import Privacy, note_obeyed
from mailflock.window.records.recalls import Recalled
from mailflock.window.records.records import Records, entries_under
from mailflock.window.records.reports import Report
from mailflock.window.stored import Window, open_window
from mailflock.window.stream import Stream

_STEP = 500


# By the names under which they are stored. Excerpts and tallies go with their mails, and a service notes its
# own configuration, so those are not here.
KINDS: dict[str, Any] = {
    "pin": PinnedBatch,
    "alias": bytes,
    "correction": Correction,
    "held": Held,
    "recall": Recalled,
    "report": Report,
    "account": Account,
    "account-verdict": AccountVerdict,
    "common-block": CommonBlock,
    "alert": Alert,
    "outbox": int,
    "audit": Entry,
    "batch-audit": Entry,
    # The catalogue last, so that no worker follows it to a model that has yet to come.
    "model": bytes,
    "catalogue": Catalogue,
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
    windows = {name: open_window(store, name, size) for name in settings.streams}
    windows[MODELS_WINDOW] = models_window(store)
    return {name: Stream(name, window, size) for name, window in windows.items()}


def lines_of(stream: Stream) -> Iterator[Line]:
    pinned = {batch_id for batch_id, _ in PINS.scan(stream.window)}
    for batch_id in sorted(pinned):
        for batch, _, pin, *_ in stream.batches([batch_id]):
            if pin:
                emptied = replace(
                    batch, revision=0, exemplars=(), in_window=0, excerpted=(), merging=None, subjects={}
                )
                yield Line("pin", stream.name, batch_id.hex(), readable(PinnedBatch(pin, emptied)))
    for name, records in _RECORDS.items():
        found = list(records.scan(stream.window))
        if name == "report":  # Those of other batches go with the window.
            found = [(key, each) for key, each in found if key[:ID_BYTES] in pinned]
        # Read afterwards, or a record that came meanwhile would be exported to stay for ever.
        expiries = _expiries(stream.window, name.encode() + b":") if found else {}
        for key, value in found:
            yield Line(name, stream.name, key.hex(), readable(value), expiries.get(key))


def records_in(file: Iterable[bytes], streams: Iterable[str]) -> list[Record]:
    """All of them, or an `InputError`."""
    records, known = [], {*streams, MODELS_WINDOW}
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


def add(stream: Stream, record: Record, author: Author) -> bool:
    """False if the store has its own."""
    for _ in stream.attempts():
        if record.kind == "pin":
            change = adding_pin(stream, record.value, author)
        else:
            change = adding_record(stream, _RECORDS[record.kind], record.key, record.value, record.expires)
        if not change or stream.window.commit(change) is not None:
            break
    return change is not None


def conclude(stream: Stream) -> None:
    """What was imported may not obey the privacy settings, so the service looks again."""
    note_obeyed(stream.window, Privacy())
    stream.commit(restoring(stream.window))


def _expiries(window: Window, prefix: bytes) -> dict[bytes, float]:
    """By key. Of several, the earliest is the one that counts."""
    found: dict[bytes, float] = {}
    cursor = None
    while True:
        page = entries_under(window, sort_keys.EXPIRIES, _STEP, cursor)
        for entry in (each.removeprefix(sort_keys.EXPIRIES) for each in page.items):
            if entry.startswith(prefix, 8):
                found.setdefault(entry[8:].removeprefix(prefix), int.from_bytes(entry[:8]) / 1e6)
        if not (cursor := page.cursor):
            return found
