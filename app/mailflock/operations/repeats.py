"""Changes that are safe to repeat. Each names the state that it saw, and its request is kept in the trail.

The check is made after the batch is read, so the commit that follows fails if anyone came in between.
"""

import time
from collections.abc import Callable, Iterable, Sequence
from itertools import islice
from typing import TypeVar

from mailflock.errors import InputError, StaleError
from mailflock.window.batch import LoadedBatch
from mailflock.window.records import audit
from mailflock.window.records.aliases import batch_named
from mailflock.window.records.held import held_under
from mailflock.window.stored import Window
from mailflock.window.stream import Stream

Result = TypeVar("Result")
_LOOKED_BACK, _NAMED = 200, 3
_EDITS = ("set", "lifted", "undone", "expired", "inherited", "merged", "split", "confirmed", "erased")


def unless_repeat(
    stream: Stream, batch_id: bytes, author: audit.Author, work: Callable[[LoadedBatch], Result]
) -> Result | audit.Entry:
    """The first request may also land while `work` reads, and make it find nothing left to do."""
    if first := repeat_on(stream.window, author, loaded := batch_named(stream, batch_id)):
        return first
    try:
        return work(loaded)
    except InputError:
        if first := repeat_on(stream.window, author, batch_named(stream, batch_id)):
            return first
        raise


def repeat_on(window: Window, author: audit.Author, *batches: LoadedBatch) -> audit.Entry | None:
    """The entry of the first request, if this one repeats it. Raises `StaleError` after anyone else's."""
    stale = [each for each in batches if each.batch.state not in author.seen]
    seen = {state.partition(".")[0]: state.partition(".")[2] for state in author.seen}
    since = sum(each.batch.edits - _number(seen.get(each.batch.id.hex(), "")) for each in stale)
    ids = [batch_id for each in stale for batch_id in held_under(each)]
    return repeat_in(window, author, [each.batch.state for each in batches], ids, since)


def repeat_in(
    window: Window, author: audit.Author, states: Iterable[str], ids: Sequence[bytes], changes: int = 1
) -> audit.Entry | None:
    if author.seen <= set(states):
        return None
    entries = [each for each in islice(audit.whole_trail(window, ids), _LOOKED_BACK) if each.event in _EDITS]
    own = [
        each
        for each in entries
        if each.request == author.request and each.event not in ("inherited", "replaced")
    ]
    if own:
        return own[0]
    latest = "; ".join(map(_in_words, entries[: min(max(1, changes), _NAMED)][::-1]))
    raise StaleError(f"nothing was done, as this has changed since you saw it{latest and ': '}{latest}")


def _number(text: str) -> int:
    return int(text) if text.isascii() and text.isdigit() and len(text) < 10 else 0


def _in_words(entry: audit.Entry) -> str:
    what = {"merged": "merged two batches", "split": "split it", "confirmed": "confirmed it"}.get(entry.event)
    before, after = (each.action if each else "none" for each in (entry.before, entry.after))
    when, note = time.strftime("%F %T", time.gmtime(entry.time)), f" ({entry.note})" if entry.note else ""
    return f"at {when} UTC, {entry.by} {what or f'changed the verdict from {before} to {after}'}{note}"
