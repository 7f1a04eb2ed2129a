"""Carrying what outlasts the window from one store to another, of either kind.

An import only adds. Each record is one commit, and what the store has under the same key stays. So it can
run beside the service, and running it again finishes one that was interrupted.
"""

from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import msgspec
from msgspec.structs import replace

from mailflock.engine.batch import Batch, LoadedBatch
from mailflock.engine.ids import ID_BYTES
from mailflock.engine.pin import Pin
from mailflock.errors import InputError
from mailflock.features.audit.trail import Author, trail
from mailflock.features.backup.export_file import Line, checked, readable, restored
from mailflock.features.backup.format_1 import upgraded_line
from mailflock.features.backup.identity import IDENTITY, Identity
from mailflock.features.evidence.reports import REPORTS
from mailflock.features.models.published import CATALOGUE, MODEL_FILES, MODELS_STREAM
from mailflock.features.privacy.concealing import OBEYED, Privacy
from mailflock.features.upkeep import TABLES
from mailflock.store.interface import FORMAT_VERSION
from mailflock.store.queries import ALIASES
from mailflock.store.stream import Stream
from mailflock.store.tables import ONLY, PINS
from mailflock.store.transaction import Transaction

_EXPORTED = {table.name: table for table in TABLES if table.is_exported}


class PinnedBatch(msgspec.Struct, frozen=True):
    pin: Pin
    batch: Batch
    """The batch as it will be when its last mail has left the window."""


class Record(NamedTuple):
    kind: str
    stream: str
    key: bytes
    value: Any


def lines_of(stream: Stream) -> Iterator[Line]:
    pinned = {batch_id for batch_id, _ in PINS.scan(stream)}
    for batch_id in sorted(pinned):
        for batch, _, pin, *_ in stream.batches([batch_id]):
            if pin:
                emptied = replace(
                    batch, revision=0, exemplars=(), in_window=0, excerpted=(), subjects={}, witnesses={}
                )
                yield Line(PINS.name, stream.name, batch_id.hex(), readable(PinnedBatch(pin, emptied)))
    for table in _EXPORTED.values():
        for key, value in table.scan(stream):
            if table is not REPORTS or key[:ID_BYTES] in pinned:  # Those of other batches go with the window.
                yield Line(table.name, stream.name, key.hex(), readable(value))


def records_in(file: Iterable[bytes], streams: Iterable[str]) -> list[Record]:
    """Returns all the records of an export of any release, or raises `InputError`."""
    records, known = [], {*streams, MODELS_STREAM}
    version, texts = checked(file)
    for number, text in enumerate(texts, 2):
        try:
            line = upgraded_line(text) if version < FORMAT_VERSION else msgspec.json.decode(text, type=Line)
            if line.kind != PINS.name and line.kind not in _EXPORTED:
                raise ValueError(f"this mailflock does not know the kind {line.kind!r}")
            if line.stream not in known:
                raise ValueError(f"it has the stream {line.stream!r}, which is not in `streams`")
            value = restored(line.value, PinnedBatch if line.kind == PINS.name else _EXPORTED[line.kind].kind)
            records.append(Record(line.kind, line.stream, bytes.fromhex(line.key), value))
        except (ValueError, TypeError, KeyError, RecursionError) as error:
            raise InputError(f"line {number}: {error}") from error
    return records


def add_record(stream: Stream, record: Record, author: Author) -> bool:
    """Says whether the record was added, which it is not if the store has its own."""

    def plan(tx: Transaction) -> bool:
        if record.kind == PINS.name:
            return _add_pin(tx, record.value, author)
        table = _EXPORTED[record.kind]
        if (
            table.get(tx, record.key) is not None
            # This store merged the two the other way round.
            or (table is ALIASES and _leads_to(tx, record.value.batch_id, record.key))
            # This store has given the numbers to models of its own.
            or (table is MODEL_FILES and CATALOGUE.get(tx, ONLY))
        ):
            return False
        table.put(tx, record.key, record.value)
        return True

    return stream.transact(plan)


def conclude_import(stream: Stream) -> None:
    """Clears the warning of an emptied store, and has the privacy settings applied to what was imported."""

    def plan(tx: Transaction) -> None:
        OBEYED.put(tx, ONLY, Privacy())
        if identity := IDENTITY.get(tx, ONLY):
            IDENTITY.put(tx, ONLY, Identity(identity.id))

    stream.transact(plan)


def _add_pin(tx: Transaction, pinned: PinnedBatch, author: Author) -> bool:
    pin, batch_id = pinned.pin, pinned.batch.id
    loaded = next(iter(tx.batches([batch_id])), None)
    own = loaded.pin if loaded else None
    # A pin that only lingers says nothing.
    if (own and (own.verdict or own.corrected or not pin.verdict)) or ALIASES.get(tx, batch_id):
        return False
    tx.put_batch(loaded.with_pin(pin) if loaded else LoadedBatch(pinned.batch, [], pin))
    # An empty store gets the export's own entries. One that knows the batch must show why it changed.
    if pin.verdict and (loaded or trail(tx.stream, [batch_id], 1).items):
        author.sign(tx, "set", batch_id, after=pin.verdict)
    return True


def _leads_to(tx: Transaction, batch_id: bytes, wanted: bytes) -> bool:
    while batch_id != wanted and (alias := ALIASES.get(tx, batch_id)):
        batch_id = alias.batch_id
    return batch_id == wanted
