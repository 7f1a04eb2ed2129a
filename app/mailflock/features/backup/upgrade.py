"""Converting what was stored in format 1. No other code knows that format.

A stream first gets a record that says how far its conversion has come, and then the mark of format 2, which
earlier releases refuse. Each short step moves that record on in its own commit. So an upgrade can be killed
at any moment, and the next one goes on from there.

Format 1 differs in these ways:

- Its first release made shorter fingerprints, with no block left out. It kept link domains only in excerpts,
  and Message-IDs with their comments. Its verdicts reached a mail by its score alone.
- Each record had its own time of expiry, and an alias was a bare id.
- The source of an unfinished merge kept its pin and its id until its last mail had moved.
- A verdict listed the mails that it froze, for an undo.
- A batch stayed pinned after its corrections were withdrawn.
- Its subjects, excerpts and common blocks were not masked, and its search index had their codes.
"""

import logging
import time
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import Any

import msgspec
from msgspec.structs import replace
from xxhash import xxh3_64_digest

from mailflock.engine.batch import id_in
from mailflock.engine.member import Member, message_id_in
from mailflock.engine.pin import Pin
from mailflock.errors import StoreError
from mailflock.features.accounts.verdicts import ACCOUNT_VERDICTS
from mailflock.features.alerts.alerts import ALERTS
from mailflock.features.audit.trail import AUDIT, BATCH_AUDIT, Author
from mailflock.features.backup.export_file import Line, readable, restored
from mailflock.features.common_blocks.blocks import COMMON_BLOCKS
from mailflock.features.corrections.corrections import CORRECTIONS, Correction, unpin_uncorrected
from mailflock.features.corrections.merging import finish_merges, take_over
from mailflock.features.evidence.reports import REPORTS
from mailflock.features.incidents.held_mail import HELD
from mailflock.features.incidents.recall import RECALLS
from mailflock.features.models.published import MODELS_STREAM
from mailflock.features.search.segments import drop_last_segment
from mailflock.features.upkeep import TABLES
from mailflock.reading.fingerprint import MAX_SUBJECT_CHARS
from mailflock.reading.layout import FINGERPRINT_BYTES, KEY_BYTES, SPANS
from mailflock.reading.masking import masked, masked_with_hints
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
# The length of the first release's fingerprints.
_FIRST_RELEASE_BYTES = SPANS["subject_tags"].start
_STEP = 100
# By table, the field that has a mail's text.
_TEXTS = {HELD.name: "subject", ALERTS.name: "subject", COMMON_BLOCKS.name: "text"}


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


def upgraded_line(text: bytes) -> Line:
    """Returns a line of an export of format 1 as format 2 has it."""
    fields = _renamed(msgspec.json.decode(text, type=dict[str, Any]))
    expires, line = fields.pop("expires", None), msgspec.convert(fields, Line)
    if line.kind in (PINS.name, ACCOUNT_VERDICTS.name, AUDIT.name, BATCH_AUDIT.name):
        for verdict in map(line.value.get("pin", line.value).get, ("verdict", "before", "after")):
            (verdict or {}).pop("froze", None)
    if line.kind == ALIASES.name:
        line.value = {"batch_id": line.value, "time": time.time() if expires else None}
    elif line.kind in (HELD.name, RECALLS.name, REPORTS.name):
        del line.value["expires"]
    elif line.kind == PINS.name:
        line.value["pin"] = readable(_upgraded_pin(restored(line.value["pin"], Pin), line.value["pin"]))
    elif line.kind == CORRECTIONS.name:
        line.value = readable(restored(line.value, Correction).edited(_upgraded_copy))
    if (name := _TEXTS.get(line.kind)) and name in line.value:
        line.value[name] = masked(line.value[name])
    return line


def _renamed(value: Any) -> Any:
    """Returns a part of an old export, with today's name for the link domains of each mail in it."""
    if not isinstance(value, dict):
        return list(map(_renamed, value)) if isinstance(value, list) else value
    names = {"link_domains": "other_link_domains"} if "fingerprint" in value else {}
    return {names.get(name, name): _renamed(each) for name, each in value.items()}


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
    short = [each for each in tx.mails(sort_keys.ids_of(positions)) if _padded(each) is not each]
    excerpts = EXCERPTS.get_all(tx, list(map(id_in, short)))
    for old in short:
        domains = excerpts[old.id].link_domains if old.id in excerpts else old.other_link_domains
        message_id = message_id_in(old.message_id) if ">" in old.message_id else old.message_id
        replace_mail(tx, old, new := replace(_padded(old), other_link_domains=domains, message_id=message_id))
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
            if (new := _masked(old)).subject != old.subject:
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
            if name := _TEXTS.get(table.name):
                record = replace(record, **{name: masked(getattr(record, name))})
            table.add(tx, key, record.edited(_upgraded_copy) if table is CORRECTIONS else record)


def _convert_pins(tx: Transaction, batch_ids: list[bytes]) -> None:
    for batch_id, pin in PINS.get_all(tx, batch_ids).items():
        (stored,) = tx.records([PINS.prefix + batch_id])
        if (upgraded := _upgraded_pin(pin, msgspec.msgpack.decode(stored))) != pin:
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


def _upgraded_pin(pin: Pin, fields: dict[str, Any]) -> Pin:
    """Returns a pin in format 2. `fields` are as they were stored, and the first release had no `rule`."""
    if pin.verdict and "rule" not in fields["verdict"]:
        pin = replace(pin, verdict=replace(pin.verdict, whole_template=True))
    return pin.edited(_upgraded_copy)


def _upgraded_copy(member: Member) -> Member:
    """Returns a mail as a pin or a correction keeps it. No search finds those, so they have no hints."""
    return replace(_masked(_padded(member)), subject_hints=())


def _masked(member: Member) -> Member:
    subject, hints = masked_with_hints(member.subject)
    start, rest = subject[:MAX_SUBJECT_CHARS], subject[MAX_SUBJECT_CHARS:]
    fingerprint = member.fingerprint._replace(subject=start)
    return replace(member, fingerprint=fingerprint, rest_of_subject=rest, subject_hints=hints)


def _padded(member: Member) -> Member:
    """Returns the mail with the views that it lacks as zeros, which reads as absent."""
    if len(views := member.fingerprint.views) >= FINGERPRINT_BYTES:
        return member
    fingerprint = member.fingerprint._replace(views=views.ljust(FINGERPRINT_BYTES, b"\0"))
    return replace(member, fingerprint=fingerprint, counts_every_block=len(views) <= _FIRST_RELEASE_BYTES)
