"""Hands work out to a host, and takes in what the host reports."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from functools import partial
from typing import Literal, NamedTuple

from msgspec.structs import replace

from mailflock.engine.ids import ID_BYTES
from mailflock.engine.member import Member
from mailflock.engine.model import Model
from mailflock.features.audit.trail import Author
from mailflock.features.incidents.held_mail import HELD, Held, Settlement, also_held, settle
from mailflock.features.incidents.recall import (
    Recalled,
    note_lost,
    note_recalled,
    note_restored,
    recallable,
    recalled_in,
)
from mailflock.features.incidents.work import WORK, Work, due_for, mail_of, work_on
from mailflock.store.queries import find_batch
from mailflock.store.stream import Stream
from mailflock.store.transaction import Transaction

Event = Literal["begun", "restored", "lost", "done", "gone", "not_found", "failed"]
"""The last four end a try. `restored` and `lost` are about one copy, as is the `begun` of a recall."""

_AT_ONCE = 50
# Two workers read the clock slightly differently.
_CLOCK_SECONDS = 1
_FIRST_PAUSE, _LONGEST_PAUSE = 5, 3600
# For how long an agent tries again. A mail that is not found may still be on its way to the mailbox.
_PATIENCE = {"failed": 86400, "not_found": 3600}
_NOTES = {
    "begun": ("recalled", note_recalled),
    "restored": ("restored", note_restored),
    "lost": ("", note_lost),
}


class Job(NamedTuple):
    """Work, with what it takes to know its mail."""

    key: bytes
    work: Work
    held: Held | None = None
    mail: Member | None = None
    copies: Sequence[Recalled] = ()


class Report(NamedTuple):
    key: bytes
    order_id: bytes
    event: Event
    copy: Recalled | None = None
    detail: str = ""
    found: int = 0
    moved: int = 0


def claim(stream: Stream, host: str, order_id: bytes, model: Model, margin: float) -> list[Job]:
    """Returns the work that is due on a host. A command gives the id of its order, and an agent none."""

    def plan(tx: Transaction) -> tuple[list[Job], bool]:
        listed = WORK.list_page(tx, due_for(host, order_id), _AT_ONCE).items
        due = [(key, work) for key, work in listed if (work.due or 0) <= tx.now + _CLOCK_SECONDS]
        jobs = [_job(stream, key, work, model, margin) for key, work in due]
        for job, (key, work) in zip(jobs, due, strict=True):
            claimed = (
                work.ended("dropped", job) if isinstance(job, str) else replace(work, tries=work.tries + 1)
            )
            WORK.put(tx, key, claimed)
        return [each for each in jobs if isinstance(each, Job)], bool(due)

    while True:
        jobs, was_any_due = stream.transact(plan)
        if jobs or not was_any_due:
            return jobs


def _job(stream: Stream, key: bytes, work: Work, model: Model, margin: float) -> Job | str:
    """Returns a job, or else why the work is no longer wanted."""
    batch_id, mail_id = key[:ID_BYTES], mail_of(key)
    if work.held:
        held = HELD.get(stream, batch_id + work.held)
        return Job(key, work, held) if held and not held.outcome else "it is no longer held"
    if work.task == "restore":
        copies = [
            each for each in recalled_in(stream, batch_id, mail_id).values() if each.host in ("", work.host)
        ]
        return Job(key, work, copies=copies) if copies else "no copy of it was moved here"
    loaded, mails = find_batch(stream, batch_id), stream.mails([mail_id])
    if not loaded or not loaded.holds_back or not recallable(mails, loaded, stream, model, margin):
        return "no verdict reaches it any more" if mails else "it has left the window"
    return Job(key, work, mail=mails[0])


def take_reports(stream: Stream, host: str, reports: Sequence[Report]) -> tuple[set[bytes], Counter[str]]:
    """Returns the keys of the work whose order still stands, and how many mails or copies had which event."""

    def plan(tx: Transaction) -> tuple[set[bytes], Counter[str]]:
        standing, counts = set[bytes](), Counter[str]()
        copies = defaultdict[tuple[Event, bytes, Author], list[Recalled]](list)
        settled = defaultdict[tuple[Settlement, Author], list[bytes]](list)
        WORK.get_all(tx, [each.key for each in reports])
        for report in reports:
            if not (work := WORK.get(tx, report.key)) or work.host != host:
                continue
            batch_id, author = report.key[:ID_BYTES], Author(work.by, work.note)
            stands = bool(work.due) and work.order_id == report.order_id
            # Where a copy is stays true, even if another order has come since.
            if report.copy and report.event in _NOTES and (stands or report.event != "begun"):
                copies[report.event, batch_id, author].append(report.copy)
            if stands:
                standing.add(report.key)
                WORK.put(tx, report.key, after := _after(tx, report, work))
                if work.held and (outcome := _settlement(tx, report.key, after)):
                    settled[outcome, author].append(batch_id + work.held)
        for (event, batch_id, author), each in copies.items():
            name, note = _NOTES[event]
            counts[name] += note(tx, batch_id, each, author)
        for (outcome, author), keys in settled.items():
            counts[outcome] += settle(tx, keys, outcome, author)
        tx.change.must_last = True
        counts.pop("", None)
        return standing, counts

    return stream.transact(plan)


def settle_shared(stream: Stream, keys: Sequence[bytes], streams: Sequence[Stream]) -> None:
    """Has other customers' records of a held mail follow what this work has done with it."""
    done = [
        key[:ID_BYTES] + work.held
        for key, work in WORK.get_all(stream, keys).items()
        if work.held and work.state == "done"
    ]
    for held in HELD.get_all(stream, done).values():
        for other in streams if held.is_shared else ():
            listed = also_held(other, held).items()
            same = [key for key, each in listed if each.is_shared and each.server == held.server]
            if same and held.outcome:
                other.transact(partial(settle, keys=same, outcome=held.outcome, author=Author("mailflock")))


def _after(tx: Transaction, report: Report, work: Work) -> Work:
    if report.event in ("begun", "restored", "lost"):
        return replace(work, is_begun=True)
    ended = replace(
        work.ended(report.event, report.detail), found=report.found, moved=report.moved, is_begun=False
    )
    since = work.time
    if report.event == "not_found":
        since = next((each.arrival / 1e6 for each in tx.mails([mail_of(report.key)])), 0)
    if work.has_agent and tx.now - since < _PATIENCE.get(report.event, -1):
        return replace(ended, due=tx.now + min(_FIRST_PAUSE * 2 ** min(work.tries, 10), _LONGEST_PAUSE))
    return ended


def _settlement(tx: Transaction, key: bytes, work: Work) -> Settlement | None:
    """Returns what has become of a held mail. It is gone only if its own server's hosts all say so."""
    if work.state == "done":
        return "released" if work.task == "release" else "deleted"
    if work.state != "gone" or not work.is_its_server:
        return None
    others = work_on(tx, [key[:ID_BYTES]], mail_of(key)).values()
    return None if any(each.order_id == work.order_id and each.state != "gone" for each in others) else "gone"
