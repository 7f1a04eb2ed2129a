"""Changes that are safe to repeat. Each names the state that it saw, and its request is kept in the trail.

The check is made in the transaction that reads the batch, so its commit fails if anyone came in between.
"""

import time
from collections.abc import Callable, Iterable, Sequence
from itertools import islice
from typing import TypeVar

from mailflock.errors import StaleError
from mailflock.features.audit.trail import Author, Entry, whole_trail
from mailflock.store.queries import batch_named
from mailflock.store.stream import Stream
from mailflock.store.transaction import Transaction

Result = TypeVar("Result")
_LOOKED_BACK, _NAMED = 200, 3
_EDITS = (
    "set", "lifted", "undone", "expired", "inherited", "followed", "merged", "split", "confirmed", "erased",
)  # fmt: skip
_DEEDS = {
    "merged": "merged two batches",
    "split": "split it",
    "confirmed": "confirmed it",
    "followed": "merged or split it in another stream",
}


def change_once(
    stream: Stream, author: Author, batch_ids: Sequence[bytes], plan: Callable[..., Result]
) -> Result | Entry:
    """Commits `plan(tx, *batches)`, or returns the audit entry if this request was carried out before."""

    def checked(tx: Transaction) -> Result | Entry:
        batches = [batch_named(tx, each) for each in batch_ids]
        stale = [each for each in batches if each.batch.state not in author.seen]
        seen = dict(state.partition(".")[::2] for state in author.seen)
        changes = sum(each.batch.edits - _number(seen.get(each.batch.id.hex(), "")) for each in stale)
        states, ids = [each.batch.state for each in batches], [key for each in stale for key in each.ids]
        return earlier_request(stream, author, states, ids, changes) or plan(tx, *batches)

    return stream.transact(checked)


def earlier_request(
    stream: Stream, author: Author, states: Iterable[str], ids: Sequence[bytes], changes: int = 1
) -> Entry | None:
    """Returns the entry of the request that this one repeats. Raises `StaleError` after another change."""
    if author.seen <= set(states):
        return None
    entries = [each for each in islice(whole_trail(stream, ids), _LOOKED_BACK) if each.event in _EDITS]
    for each in entries:
        if each.request == author.request and each.event != "inherited":
            return each
    latest = "; ".join(map(_in_words, entries[: min(max(1, changes), _NAMED)][::-1]))
    raise StaleError(f"nothing was done, as this has changed since you saw it{latest and ': '}{latest}")


def _number(text: str) -> int:
    return int(text) if text.isascii() and text.isdigit() and len(text) < 10 else 0


def _in_words(entry: Entry) -> str:
    what = _DEEDS.get(entry.event)
    before, after = (each.action if each else "none" for each in (entry.before, entry.after))
    when, note = time.strftime("%F %T", time.gmtime(entry.time)), f" ({entry.note})" if entry.note else ""
    return f"at {when} UTC, {entry.by} {what or f'changed the verdict from {before} to {after}'}{note}"
