"""Converting a store of format 1, which no code knows but this and `format_1.py`.

A stream first gets a record that says how far its conversion has come, and then the mark of format 2, which
earlier releases refuse. Each short step moves that record on in its own commit. So an upgrade can be killed
at any moment, and the next one goes on from there.
"""

import logging
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import Any

import msgspec
from msgspec.structs import replace
from xxhash import xxh3_64_digest

from mailflock.engine.batch import id_in
from mailflock.engine.member import message_id_in
from mailflock.errors import StoreError
from mailflock.features.audit.trail import Author
from mailflock.features.backup.format_1 import (
    TEXT_FIELDS,
    padded,
    upgraded_copy,
    upgraded_pin,
    with_masked_subject,
)
from mailflock.features.corrections.corrections import CORRECTIONS, unpin_uncorrected
from mailflock.features.corrections.merging import finish_merges, take_over
from mailflock.features.models.published import MODELS_STREAM
from mailflock.features.search.segments import drop_last_segment
from mailflock.features.upkeep import TABLES
from mailflock.reading.layout import KEY_BYTES
from mailflock.reading.masking import masked
from mailflock.settings import Settings
from mailflock.store import index, sort_keys
from mailflock.store.change import Posting
from mailflock.store.interface import FORMAT_VERSION, Store
from mailflock.store.members import EXCERPTS, by_batch, excerpt_of, replace_mail
from mailflock.store.queries import ALIASES, Alias, find_batch
from mailflock.store.stream import Stream
from mailflock.store.tables import ONLY, PINS, Table, count_under, entries_under
from mailflock.store.transaction import Transaction

log = logging.getLogger("mailflock")

# The lists that only format 1 has: of records by expiry, and of common blocks by when they were last seen.
_EXPIRIES, _LAST_SEEN = b"x", b"c"
_STEP = 100


class _Position(msgspec.Struct, frozen=True):
    stage: int = 0
    cursor: bytes | None = None


_UPGRADE = Table("upgrade", _Position, is_exported=False)


def open_streams(store: Store, settings: Settings) -> dict[str, Stream]:
    """Returns the streams of the settings and that of the models, after converting a store that needs it."""
    streams = streams_named(store, [*settings.streams, MODELS_STREAM], settings)
    if any(map(needs_upgrade, streams)):
        upgrade(store, settings, log.warning)
    return {each.name: each for each in streams}


def streams_named(store: Store, names: Iterable[str], settings: Settings) -> list[Stream]:
    sizes = {name: 0 if name == MODELS_STREAM else settings.window_size for name in names}
    return [
        Stream(name, store.window(name, size), size, settings.store_timeout) for name, size in sizes.items()
    ]


def other_streams_with_mail(store: Store, settings: Settings) -> list[str]:
    """Returns the streams that hold mail and that the settings do not name."""
    others = sorted(store.stream_names() - {*settings.streams, MODELS_STREAM})
    return [name for name in others if store.window(name, 0).counts().mails]


def needs_upgrade(stream: Stream) -> bool:
    return stream.window.format() < FORMAT_VERSION or _UPGRADE.get(stream, ONLY) is not None


def upgrade(
    store: Store, settings: Settings, say: Callable[[str], object], *, is_forced: bool = False
) -> bool:
    """Converts every stream of the store, and says whether any needed it. `say` is told of the progress."""
    streams = list(filter(needs_upgrade, streams_named(store, sorted(store.stream_names()), settings)))
    if unmarked := [each for each in streams if each.window.format() < FORMAT_VERSION]:
        if not is_forced and store.is_used_by_others():
            raise StoreError(
                f"{store.name} must be converted for this release, and another program may be using it:"
                " stop the old service on every host, or else run `mailflock upgrade --force`"
            )
        if len(unmarked) == len(streams):
            say(_back_up(store))
        for stream in unmarked:
            stream.transact(_begin)
        for stream in unmarked:
            stream.window.mark_format()
    for stream in streams:
        _convert(stream, say)
    return bool(streams)


def _back_up(store: Store) -> str:
    try:
        return f"The store as it was is in {store.back_up('format-1')}. Delete that once all is well."
    except (OSError, StoreError) as error:
        return f"The store is converted without a backup, as none could be written: {error}"


def _begin(tx: Transaction) -> None:
    """Notes that a stream is to be converted, unless another process has begun or even finished that."""
    if not _UPGRADE.get(tx, ONLY) and tx.window.format() < FORMAT_VERSION:
        _UPGRADE.put(tx, ONLY, _Position())


def _convert(stream: Stream, say: Callable[[str], object]) -> None:
    stages = list(_stages())
    total, done = sum(count_under(stream.window, prefix) for prefix, _ in stages), 0

    def step(tx: Transaction) -> int | None:
        position = _UPGRADE.get(tx, ONLY)
        if not position or position.stage == len(stages):
            return None
        prefix, convert = stages[position.stage]
        page = entries_under(tx.window, prefix, _STEP, position.cursor)
        convert(tx, [entry.removeprefix(prefix) for entry in page.items])
        _UPGRADE.put(tx, ONLY, _Position(position.stage + (not page.cursor), page.cursor))
        return len(page.items)

    while (converted := stream.transact(step)) is not None:
        before, done = done, done + converted
        if done < total and 10 * before // total < 10 * done // total:
            say(f"Converted {done / total:.0%} of the stream {stream.name}.")
    while drop_last_segment(stream):  # The sweep makes the search index anew.
        pass
    finish_merges(stream)
    unpin_uncorrected(stream, [key for key, pin in PINS.scan(stream) if pin.corrected])
    stream.transact(lambda tx: _UPGRADE.put(tx, ONLY, None))
    say(f"Converted the stream {stream.name} to format {FORMAT_VERSION}.")


def _stages() -> Iterator[tuple[bytes, Callable[[Transaction, list[bytes]], None]]]:
    """Yields the lists to go through, each with what converts a page of it. Their order must never change."""
    yield sort_keys.ARRIVALS, _convert_mails
    for table in TABLES:
        yield sort_keys.RECORDS + table.prefix, partial(_convert_records, table)
    yield sort_keys.RECORDS + PINS.prefix, _convert_pins
    yield sort_keys.RECORDS + PINS.prefix, _convert_merges
    yield _EXPIRIES, _drop_expiries
    yield _LAST_SEEN, _drop_last_seen
    yield sort_keys.ARRIVALS, _mask_mails


def _convert_mails(tx: Transaction, positions: list[bytes]) -> None:
    short = [each for each in tx.mails(sort_keys.ids_of(positions)) if padded(each) is not each]
    excerpts = EXCERPTS.get_all(tx, list(map(id_in, short)))
    for old in short:
        domains = excerpts[old.id].link_domains if old.id in excerpts else old.other_link_domains
        message_id = message_id_in(old.message_id) if ">" in old.message_id else old.message_id
        replace_mail(tx, old, new := replace(padded(old), other_link_domains=domains, message_id=message_id))
        tx.change.postings.append(
            Posting([xxh3_64_digest(old.fingerprint.views)[:KEY_BYTES]], old.batch_id, 0)
        )
        tx.change.postings.append(Posting([index.copy_key(new.fingerprint)], old.batch_id, 1))


def _mask_mails(tx: Transaction, positions: list[bytes]) -> None:
    """Masks the subjects and excerpts of some mails, and the subjects that their batches have counted."""
    for loaded, members in by_batch(tx, sort_keys.ids_of(positions)):
        subjects = Counter[str]()
        for subject, count in loaded.batch.subjects.items():
            subjects[masked(subject)] += count
        if subjects.keys() != loaded.batch.subjects.keys():
            tx.put_batch(loaded.with_counts(subjects=dict(subjects)))
        excerpts = EXCERPTS.get_all(tx, [each.id for each in members if each.id in loaded.batch.excerpted])
        for old in members:
            if (new := with_masked_subject(old)).subject != old.subject:
                replace_mail(tx, old, new)
            if kept := excerpts.get(old.id):
                EXCERPTS.add(tx, old.id, replace(excerpt_of(new, kept.text), link_domains=kept.link_domains))


def _convert_records(table: Table[Any], tx: Transaction, keys: list[bytes]) -> None:
    """Writes records anew, which drops the fields that have gone and lists them by age."""
    for key, stored in zip(keys, tx.window.records([table.prefix + key for key in keys]), strict=True):
        if stored and table is ALIASES:
            table.add(tx, key, Alias(msgspec.msgpack.decode(stored)))
        elif stored:
            record = table.decode(stored)
            if name := TEXT_FIELDS.get(table.name):
                record = replace(record, **{name: masked(getattr(record, name))})
            table.add(tx, key, record.edited(upgraded_copy) if table is CORRECTIONS else record)


def _convert_pins(tx: Transaction, batch_ids: list[bytes]) -> None:
    for batch_id, pin in PINS.get_all(tx, batch_ids).items():
        (stored,) = tx.records([PINS.prefix + batch_id])
        if (upgraded := upgraded_pin(pin, msgspec.msgpack.decode(stored))) != pin:
            PINS.add(tx, batch_id, upgraded)
        for source in tx.batches(pin.merged):
            if source.batch.merging:
                ALIASES.put(tx, source.batch.id, Alias(source.batch.merging.into))


def _convert_merges(tx: Transaction, batch_ids: list[bytes]) -> None:
    """Has each target take over from a source that is still there, with any verdict given to that since."""
    merged = [each for pin in PINS.get_all(tx.stream, batch_ids).values() for each in pin.merged]
    for source in tx.batches(list(dict.fromkeys(merged))):
        if source.batch.merging and (target := find_batch(tx, source.batch.merging.into)):
            own, other = target.verdict, source.verdict
            is_later = bool(own and other and other.time > own.time)
            author = Author("mailflock", "the upgrade finished this merge")
            tx.put_batch(take_over(tx, source, target, author, keeps_source=is_later))
            tx.put_batch(source.with_pin(None))
            (stored,) = tx.window.batches([source.batch.id])
            tx.change.entries |= dict.fromkeys(
                sort_keys.batch_entries(replace(stored.batch, merging=None)), False
            )
            tx.change.entries[sort_keys.UNFINISHED_MERGES + source.batch.id] = True


def _drop_expiries(tx: Transaction, entries: list[bytes]) -> None:
    """Drops times of expiry. An alias that had one ages from today, and other records by their own time."""
    for entry in entries:
        tx.change.entries[_EXPIRIES + entry] = False
        if (key := entry[8:].removeprefix(ALIASES.prefix)) != entry[8:] and (alias := ALIASES.get(tx, key)):
            ALIASES.put(tx, key, replace(alias, time=tx.now))


def _drop_last_seen(tx: Transaction, entries: list[bytes]) -> None:
    tx.change.entries |= {_LAST_SEEN + entry: False for entry in entries}
