"""Dropping the mails and records that are too old or too many. Each function takes one short step."""

import logging
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from typing import Any

from mailflock.errors import StoreError
from mailflock.settings import Settings
from mailflock.store import sort_keys
from mailflock.store.backlog import Rank
from mailflock.store.members import by_batch, leave
from mailflock.store.stream import MAILS_A_COMMIT, Stream
from mailflock.store.tables import Table, count_under, entries_under, most_records
from mailflock.store.transaction import Transaction

log = logging.getLogger("mailflock")

_RECORDS_A_COMMIT = 100


def trim(stream: Stream) -> None:
    """Makes room after mail has entered. That mail must be answered, so a failure is left to the sweep."""
    with suppress(StoreError):
        drop_old_mail(stream, 0)


def drop_old_mail(stream: Stream, arrived_before: float) -> bool:
    """Drops some mails that came before that time, or that are too many. Says whether there may be more."""
    oldest = entries_under(stream.window, sort_keys.ARRIVALS, MAILS_A_COMMIT).items
    # Counted after the page was read, so two workers that sweep at once do not drop too much.
    stream.known_mails = stream.window.counts().mails
    excess, cutoff = (
        stream.known_mails - stream.max_mails,
        sort_keys.ARRIVALS + sort_keys.time_key(arrived_before),
    )
    due = sort_keys.ids_of([entry for at, entry in enumerate(oldest) if at < excess or entry < cutoff])
    return bool(due) and remove_mails(stream, due, Rank.SWEEP) > 0 and len(due) == MAILS_A_COMMIT


def remove_mails(stream: Stream, mail_ids: Sequence[bytes], rank: Rank = Rank.OPERATOR) -> int:
    """Takes mails out of the window, and returns how many were there."""

    def plan(some: Sequence[bytes], tx: Transaction) -> int:
        groups = by_batch(tx, some)
        if any(loaded.claim > rank for loaded, _ in groups):
            return 0
        for loaded, members in groups:
            leave(tx, members, loaded)
        return len(tx.change.drop_mails)

    steps = range(0, len(mail_ids), MAILS_A_COMMIT)
    return sum(stream.transact(partial(plan, mail_ids[at : at + MAILS_A_COMMIT]), rank) for at in steps)


def settle_backlogs(stream: Stream) -> None:
    """Takes in backlogs that no later mail has. Until then, their batches stand too low in the lists."""
    for batch_id in sort_keys.ids_of(entries_under(stream.window, sort_keys.BACKLOGS, MAILS_A_COMMIT).items):
        tx = Transaction(stream)
        for loaded in tx.batches([batch_id]):
            if not loaded.claim:
                tx.put_batch(loaded)
        tx.commit()  # Any writer that came first has taken it in.


def drop_old_records(stream: Stream, table: Table[Any], settings: Settings, now: float) -> bool:
    """Drops some of a table's records that are too old or too many. Says whether there may be more."""
    start = sort_keys.AGES + table.prefix
    if not table.dated or not (oldest := entries_under(stream.window, start, _RECORDS_A_COMMIT).items):
        return False
    excess = count_under(stream.window, start) - table.most(settings) if table.most else 0
    if excess > 0 and table.most is most_records and table.name not in stream.full_tables:
        stream.full_tables.add(table.name)
        line = "the stream %s has max_records (%d) of the kind %s, so the oldest go"
        log.warning(line, stream.name, settings.most_records, table.name)
    cutoff = start + sort_keys.time_key(now - table.kept(settings))
    due = [entry for at, entry in enumerate(oldest) if at < excess or entry < cutoff]

    def plan(tx: Transaction) -> None:
        tx.change.entries |= dict.fromkeys(due, False)
        for key, item in table.get_all(tx, [entry[len(cutoff) :] for entry in due]).items():
            if table.age_entry(key, item) in due:
                table.expire(tx, key, item)

    stream.transact(plan, Rank.SWEEP)
    return len(due) == _RECORDS_A_COMMIT
