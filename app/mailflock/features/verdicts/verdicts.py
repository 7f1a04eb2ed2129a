"""Giving, lifting and listing verdicts. Each change of one goes through `repin`, which audits it."""

from collections.abc import Collection, Sequence
from functools import partial

from msgspec.structs import replace

from mailflock.engine.batch import LoadedBatch
from mailflock.engine.comparing import lacking
from mailflock.engine.judging import variant_among
from mailflock.engine.member import Action, Member
from mailflock.engine.pin import Pin, Verdict, pin_with
from mailflock.engine.rules import is_still_founded
from mailflock.errors import InputError, NotFoundError
from mailflock.features.audit.idempotency import change_once
from mailflock.features.audit.trail import Author, Event
from mailflock.features.senders.known import as_of_now
from mailflock.features.verdicts.undoing import add_step, end_step, last_step
from mailflock.settings.policy import Rule
from mailflock.store import sort_keys
from mailflock.store.queries import list_members
from mailflock.store.stream import Stream
from mailflock.store.tables import Page, entries_under
from mailflock.store.transaction import Transaction

_STEP = 20
_LATEST = 8
_HONEST = ("bounce", "forward")
_NOT_THEIR_KIND = frozenset(("marks", "words", "known_sender", "cleared"))
_LINGERING_SECONDS = 86400


def new_verdict(action: Action, author: Author, lasts: float | None, now: float) -> Verdict:
    return Verdict(action, now, author.name, author.note, now + lasts if lasts else None)


def renewed(standing: Verdict | None, verdict: Verdict, given: Collection[str]) -> Verdict:
    """Returns the verdict to give. The same action again keeps the note and expiry, but for those `given`."""
    if not standing or standing.rule or standing.action != verdict.action:
        return verdict
    note = verdict.note if "note" in given else standing.note
    return replace(verdict, note=note, expires=verdict.expires if "expires_in" in given else standing.expires)


def repin(
    tx: Transaction,
    loaded: LoadedBatch,
    pin: Pin | None,
    event: Event,
    author: Author,
    seen: LoadedBatch | None = None,
) -> None:
    """Gives a batch another pin, and puts any change of its verdict in the audit trail.

    An undo leads back to `seen`, if the batch was otherwise when the request began.
    """
    before, after = (each.verdict if each else None for each in (loaded.pin, pin))
    repinned = loaded.with_pin(pin)
    if before and before.rule and event == "lifted":
        repinned = repinned.with_counts(is_overruled=True)
    tx.put_batch(repinned)
    if event in ("lifted", "undone") or (event == "set" and after and not after.rule):
        add_step(tx, loaded.batch.id, seen or loaded, after, author.request)
    elif event != "extended":
        end_step(tx, loaded)
    if before != after:
        author.sign(tx, event, loaded.batch.id, before=before, after=after)


def give(stream: Stream, batch_id: bytes, verdict: Verdict, author: Author) -> None:
    change_once(stream, author, [batch_id], partial(write_verdict, verdict=verdict, author=author))


def write_verdict(tx: Transaction, loaded: LoadedBatch, verdict: Verdict, author: Author) -> None:
    repin(tx, loaded, pin_for(tx, loaded, verdict).within_bounds(), "set", author)


def pin_for(tx: Transaction, loaded: LoadedBatch, verdict: Verdict) -> Pin:
    """Returns the pin that a person's verdict leaves a batch.

    Exemplars differ in how they are built, and a scam may differ only in a link. So the latest mails and the
    reported ones are frozen too. The first mails of a sender count as known if that sender is known by now.
    """
    latest = list_members(tx, loaded, _LATEST, descending=True).items[::-1]
    reported = tx.with_witnessed(loaded).witnessed_as("spam")
    found = loaded.exemplars + [each for each in latest + reported if not each.is_weak]
    if loaded.pin and (old := loaded.verdict) and loaded.holds_back and old.judged:
        # A new note, action or choice of marks must not turn the verdict on the honest mail that it spared.
        if old.ignored or old.whole_template or verdict.ignored or verdict.whole_template:
            found = reported
        judged = [each for group in loaded.pin.judged for each in group]
        # But the same verdict again is how an operator adds a variant that has begun to get through.
        spared = [each for each in latest if each.lacked and each in found and not each.standing.is_familiar]
        variant = variant_among(spared, judged) if verdict.action == old.action else []
        found = variant or [each for each in found if each in reported or _is_of_their_kind(each, judged)]
        if not found:
            return pin_with(verdict, loaded.pin, [])
    mails = {each.id: as_of_now(tx, each) for each in found if each.exemption not in _HONEST}
    pin = loaded.pin.edited(partial(as_of_now, tx)) if loaded.pin and not loaded.verdict else loaded.pin
    return pin_with(verdict, pin, list(mails.values()) or loaded.exemplars)


def _is_of_their_kind(mail: Member, judged: Sequence[Member]) -> bool:
    """Says whether a mail has their marks and was not spared. It may have come before a rule's verdict."""
    return _NOT_THEIR_KIND.isdisjoint(mail.lacked) and not all(lacking(mail, each) for each in judged)


def lift(stream: Stream, batch_id: bytes, author: Author) -> None:
    def plan(tx: Transaction, loaded: LoadedBatch) -> None:
        if not loaded.pin or not loaded.pin.verdict:
            raise NotFoundError("this batch has no verdict")
        repin(tx, loaded, with_verdict(loaded.pin, None, tx.now), "lifted", author)

    change_once(stream, author, [batch_id], plan)


def undo(stream: Stream, batch_id: bytes, author: Author) -> None:
    """Puts back what stood before a person's last change. A second undo undoes the first."""

    def plan(tx: Transaction, loaded: LoadedBatch) -> None:
        if not (step := last_step(tx, loaded)):
            raise InputError(
                "there is nothing to undo: only a person's last change of a verdict can be undone, and not"
                " after a merge or split; lift the verdict or give another"
            )
        pin, present = step.pin or Pin(), loaded.pin or Pin()
        # A confirmation or a withdrawal since then stays, and so do the ids that lead here.
        if present.corrected and not pin.corrected:
            pin = pin.including(loaded.exemplars or loaded.pinned)
        merged = tuple(dict.fromkeys(pin.merged + present.merged))
        pin = with_verdict(
            replace(pin, corrected=present.corrected, merged=merged), step.verdict_at(tx.now), tx.now
        )
        repin(tx, loaded.with_counts(is_overruled=step.was_overruled), pin, "undone", author, loaded)

    change_once(stream, author, [batch_id], plan)


def lift_expired(stream: Stream, now: float) -> bool:
    """Takes away some verdicts that have expired, and pins that have lingered. Says if there may be more."""

    def plan(batch_id: bytes, tx: Transaction) -> None:
        for loaded in tx.batches([batch_id]):
            pin = loaded.pin or Pin()
            if (ends := pin.verdict.expires if pin.verdict else pin.lingers) and ends <= now:
                repin(tx, loaded, replace(pin, verdict=None, lingers=None), "expired", Author("mailflock"))

    due = stream.window.page(sort_keys.VERDICT_ENDS, sort_keys.VERDICT_ENDS + sort_keys.time_key(now), _STEP)
    for batch_id in sort_keys.ids_of(due):
        stream.transact(partial(plan, batch_id))
    return len(due) == _STEP


def end_if_unfounded(tx: Transaction, loaded: LoadedBatch, rules: Sequence[Rule]) -> bool:
    """Ends a rule's verdict whose evidence was split out or taken back, and says whether it did."""
    verdict = loaded.verdict
    giving = (each for each in rules if verdict and not verdict.is_lent and each.name == verdict.rule)
    if loaded.pin and not all(is_still_founded(each, loaded.batch) for each in giving):
        author = Author("mailflock", loaded.batch.evidence.in_words(loaded.batch.size))
        repin(tx, loaded, replace(loaded.pin, verdict=None), "expired", author)
        return True
    return False


def with_verdicts(stream: Stream, limit: int, cursor: bytes | None) -> Page[LoadedBatch]:
    """Returns a page of the batches that have a verdict, the latest given first."""
    page = entries_under(stream.window, sort_keys.VERDICTS, limit, cursor, descending=True)
    return Page([each for each in stream.batches(sort_keys.ids_of(page.items)) if each.verdict], page.cursor)


def with_verdict(pin: Pin, verdict: Verdict | None, now: float) -> Pin:
    """Returns the pin with a verdict. Without one it lingers, so that the batch is there for an undo."""
    return replace(pin, verdict=verdict, lingers=None if verdict else now + _LINGERING_SECONDS)
