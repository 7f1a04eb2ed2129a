"""Giving, lifting and listing verdicts."""

import time
from collections.abc import Callable

from msgspec.structs import replace

from mailflock.errors import InputError, NotFoundError
from mailflock.policy import audit
from mailflock.policy.audit import Author, Event
from mailflock.window import orders
from mailflock.window.aliases import batch_named
from mailflock.window.batch import LoadedBatch
from mailflock.window.changes import replace_batch
from mailflock.window.interface import Change
from mailflock.window.member import Action
from mailflock.window.pin import Pin, Verdict
from mailflock.window.pinning import repinned
from mailflock.window.records import Page, entries_under, time_key
from mailflock.window.stream import Stream

_STEP = 20
_LOOKED_BACK = 100


def new_verdict(action: Action, author: Author, lasts: float | None) -> Verdict:
    now = time.time()
    return Verdict(action, now, author.name, author.note, now + lasts if lasts else None)


def pin_for(loaded: LoadedBatch, verdict: Verdict | None) -> Pin:
    """A verdict is about the batch as the operator sees it now, so today's exemplars are frozen."""
    pin = loaded.pin or Pin()
    return replace(pin.including(loaded.exemplars) if verdict else pin, verdict=verdict)


def give(stream: Stream, batch_id: bytes, verdict: Verdict, author: Author) -> None:
    _change(stream, batch_id, "set", author, lambda _: verdict)


def lift(stream: Stream, batch_id: bytes, author: Author) -> None:
    _change(stream, batch_id, "lifted", author, lambda _: None)


def undo(stream: Stream, batch_id: bytes, author: Author) -> Verdict | None:
    """Puts back what stood before the last change, and returns it. A second undo undoes the first."""

    def earlier(loaded: LoadedBatch) -> Verdict | None:
        for entry in audit.trail(stream.window, loaded.batch.id, _LOOKED_BACK, None).items:
            if entry.batch_id == loaded.batch.id and entry.before != entry.after:
                return Pin(verdict=entry.before).verdict_at(time.time())
        raise InputError("there is nothing to undo: the audit trail has no verdict on this batch")

    return _change(stream, batch_id, "undone", author, earlier)


def lift_expired(stream: Stream, record_age: float) -> bool:
    """Some of them, which have had no effect since they expired. True if there may be more."""
    now = time.time()
    due = stream.window.page(orders.VERDICT_ENDS, orders.VERDICT_ENDS + time_key(now), _STEP)
    for loaded in stream.batches(orders.ids_of(due)):
        if loaded.pin and loaded.pin.verdict and not loaded.pin.verdict_at(now):
            stream.commit(_changing(loaded, None, "expired", Author("mailflock", "", record_age)))
    return len(due) == _STEP


def with_verdicts(stream: Stream, limit: int, cursor: bytes | None) -> Page[LoadedBatch]:
    """Latest first."""
    page = entries_under(stream.window, orders.VERDICTS, limit, cursor, descending=True)
    now = time.time()
    batches = stream.batches(orders.ids_of(page.items))
    return Page([each for each in batches if each.pin and each.pin.verdict_at(now)], page.cursor)


def _change(
    stream: Stream, batch_id: bytes, event: Event, author: Author, to: Callable[[LoadedBatch], Verdict | None]
) -> Verdict | None:
    for _ in stream.attempts():
        loaded = batch_named(stream, batch_id)
        verdict = to(loaded)
        if not verdict and not (loaded.pin and loaded.pin.verdict):
            if event == "undone":
                raise InputError("there is nothing to undo: the last verdict has expired")
            raise NotFoundError("this batch has no verdict")
        if stream.commit(_changing(loaded, verdict, event, author)):
            break
    return verdict


def _changing(loaded: LoadedBatch, verdict: Verdict | None, event: Event, author: Author) -> Change:
    change = Change()
    replace_batch(change, loaded.batch, repinned(change, loaded.batch, loaded.pin, pin_for(loaded, verdict)))
    author.sign(change, loaded.batch.id, event, loaded.pin.verdict if loaded.pin else None, verdict)
    return change
