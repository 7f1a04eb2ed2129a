"""Giving, lifting and listing verdicts."""

import time
from collections.abc import Callable, Collection

from msgspec.structs import replace

from mailflock.errors import InputError, NotFoundError
from mailflock.operations.repeats import unless_repeat
from mailflock.policy.rules import is_still_founded
from mailflock.settings import Settings
from mailflock.window import sort_keys
from mailflock.window.batch import LoadedBatch
from mailflock.window.edits.pins import pin_for, replacing_pin
from mailflock.window.member import Action
from mailflock.window.pin import Pin, Verdict
from mailflock.window.records import audit
from mailflock.window.records.aliases import batch_named
from mailflock.window.records.audit import Author, Event
from mailflock.window.records.records import Page, entries_under, time_key
from mailflock.window.stream import Stream

_STEP = 20
_LINGERING_SECONDS = 86400


def new_verdict(action: Action, author: Author, lasts: float | None) -> Verdict:
    now = time.time()
    return Verdict(action, now, author.name, author.note, now + lasts if lasts else None)


def renewed(standing: Verdict | None, verdict: Verdict, given: Collection[str]) -> Verdict:
    """The same action again keeps the note and the expiry, but for those that are `given`."""
    if not standing or standing.rule or standing.action != verdict.action:
        return verdict
    note = verdict.note if "note" in given else standing.note
    return replace(verdict, note=note, expires=verdict.expires if "expires_in" in given else standing.expires)


def give(stream: Stream, batch_id: bytes, verdict: Verdict, author: Author) -> None:
    _change(stream, batch_id, "set", author, lambda loaded: pin_for(loaded, verdict).within_bounds())


def lift(stream: Stream, batch_id: bytes, author: Author) -> None:
    def lifted(loaded: LoadedBatch) -> Pin:
        if not loaded.pin or not loaded.pin.verdict:
            raise NotFoundError("this batch has no verdict")
        return _with(loaded.pin, None)

    _change(stream, batch_id, "lifted", author, lifted)


def undo(stream: Stream, batch_id: bytes, author: Author) -> None:
    """Puts back what stood before the last change. A second undo undoes the first."""

    def undone(loaded: LoadedBatch) -> Pin:
        trail = audit.whole_trail(stream.window, [loaded.batch.id])
        last = next((e for e in trail if e.batch_id == loaded.batch.id and e.before != e.after), None)
        if not last:
            raise InputError(
                "there is nothing to undo: the audit trail has no change of this batch's verdict"
            )
        earlier, pin = Pin(verdict=last.before).verdict_at(time.time()), loaded.pin or Pin()
        if not earlier and not pin.verdict:
            raise InputError("there is nothing to undo: this batch has had no verdict, or it has expired")
        froze = last.after.froze if last.after and last.event == "set" else ()
        pin = pin.without(lambda each: each.id in froze)
        return _with(pin if pin.groups else pin.including(loaded.exemplars), earlier)

    _change(stream, batch_id, "undone", author, undone)


def lift_expired(stream: Stream, record_age: float) -> bool:
    """Some verdicts, which have had no effect since, and lingering pins. True if there may be more."""
    now = time.time()
    due = stream.window.page(sort_keys.VERDICT_ENDS, sort_keys.VERDICT_ENDS + time_key(now), _STEP)
    for loaded in stream.batches(sort_keys.ids_of(due)):
        if (pin := loaded.pin) and not pin.verdict_at(now) and (pin.verdict or (pin.lingers or now) < now):
            author = Author("mailflock", "", record_age)
            stream.commit(replacing_pin(loaded, replace(pin, verdict=None, lingers=None), "expired", author))
    return len(due) == _STEP


def end_if_unfounded(stream: Stream, batch_id: bytes, settings: Settings) -> None:
    """A rule's verdict goes with its evidence, as when that is split out or users take their reports back."""
    for _ in stream.attempts():
        loaded = batch_named(stream, batch_id)
        rules = (each for each in settings.rules if loaded.verdict and each.name == loaded.verdict.rule)
        if not loaded.pin or all(is_still_founded(each, loaded.batch) for each in rules):
            return
        author = Author("mailflock", loaded.batch.evidence.in_words(loaded.batch.size), settings.record_age)
        if stream.commit(replacing_pin(loaded, replace(loaded.pin, verdict=None), "expired", author)):
            return


def with_verdicts(stream: Stream, limit: int, cursor: bytes | None) -> Page[LoadedBatch]:
    """Latest first."""
    page = entries_under(stream.window, sort_keys.VERDICTS, limit, cursor, descending=True)
    now = time.time()
    batches = stream.batches(sort_keys.ids_of(page.items))
    return Page([each for each in batches if each.pin and each.pin.verdict_at(now)], page.cursor)


def _with(pin: Pin, verdict: Verdict | None) -> Pin:
    return replace(pin, verdict=verdict, lingers=None if verdict else time.time() + _LINGERING_SECONDS)


def _change(
    stream: Stream, batch_id: bytes, event: Event, author: Author, to: Callable[[LoadedBatch], Pin]
) -> None:
    for _ in stream.attempts():
        change = unless_repeat(
            stream, batch_id, author, lambda loaded: replacing_pin(loaded, to(loaded), event, author)
        )
        if isinstance(change, audit.Entry) or stream.commit(change):
            return
