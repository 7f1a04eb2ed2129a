"""Taking mails out of a batch, into a new one."""

from collections.abc import Sequence
from typing import NamedTuple

from msgspec.structs import replace

from mailflock.errors import InputError
from mailflock.store.change import Change
from mailflock.window import changes
from mailflock.window.backlog import join_of
from mailflock.window.batch import MAX_EXEMPLARS, Batch, LoadedBatch, empty_batch
from mailflock.window.edits.reporting import reports_moved
from mailflock.window.ids import public_id
from mailflock.window.member import Member
from mailflock.window.pin import Pin
from mailflock.window.queries import list_members
from mailflock.window.records.audit import Author
from mailflock.window.records.corrections import add_correction
from mailflock.window.records.excerpts import EXCERPTS, MAX_LINK_DOMAINS
from mailflock.window.records.held import move_held
from mailflock.window.records.pinned_batches import repinned
from mailflock.window.records.recalls import move_recalls
from mailflock.window.records.reports import REPORTS
from mailflock.window.stream import Stream

# A split is one commit, which has to stay short.
MAX_SPLIT = 200
# Up to this size, the counts of what stays are made anew. Above it, its distinct senders may be too many.
_MOST_RECOUNTED = 1000


class Sides(NamedTuple):
    leaving: list[Member]
    """In order of arrival."""
    staying: list[Member]
    """Those to freeze, besides the exemplars."""


class SplitStep(NamedTuple):
    change: Change
    key: bytes
    """The correction's."""
    made_id: bytes


def pins_after(source: LoadedBatch, sides: Sides) -> tuple[Pin, Pin]:
    """Of the batch that stays, with the verdict if there is one, and of the new batch."""
    gone = {each.id for each in sides.leaving}
    staying = {each.id: each for each in source.exemplars + sides.staying if each.id not in gone}
    pin = (source.pin or Pin()).without(lambda each: each.id in gone).including(staying.values())
    return replace(pin, corrected=True), Pin(corrected=True).including(sides.leaving[-MAX_EXEMPLARS:])


def splitting(stream: Stream, source: LoadedBatch, sides: Sides, author: Author) -> SplitStep:
    target, change, members = empty_batch(), Change(), sides.leaving
    heirs, (pin, new_pin) = stream.heirs(source.batch, members), pins_after(source, sides)

    left = _recounted(stream, source, changes.taken_from(change, members, source, heirs), members)
    left = _with_own_links(stream, left)
    exemplars = members[-MAX_EXEMPLARS:]
    made = changes.given_to(change, members, source.batch, target, exemplars).counting(_history(members))
    gone = {each.id for each in members}
    reports = {key: each for key, each in REPORTS.scan(stream.window, left.id) if each.mail_id in gone}
    left, made = reports_moved(stream.window, change, reports, left, _with_own_links(stream, made))
    changes.replace_batch(change, source, repinned(change, left, source.pin, pin))
    changes.replace_batch(change, target, repinned(change, made, None, new_pin))
    for member in members:
        move_held(stream.window, change, member, source, made.id)
        move_recalls(stream.window, change, member, source, made.id)

    key = add_correction(change, "split", author, (made.id, members), (left.id, pin.members))
    author.sign(change, left.id, "split", other_batch_id=made.id, correction=key)
    return SplitStep(change, key, made.id)


def members_named(stream: Stream, source: LoadedBatch, mail_ids: Sequence[bytes]) -> list[Member]:
    members = {each.id: each for each in stream.window.mails(mail_ids) if each.batch_id == source.batch.id}
    for mail_id in mail_ids:
        if mail_id not in members:
            raise InputError(f"the window has no mail {public_id(stream.name, mail_id)!r} in this batch")
    if len(members) == source.batch.in_window and all(each.id in members for each in source.pinned):
        raise InputError("these are all the mails of the batch; leave at least one in it")
    return sorted(members.values(), key=lambda each: each.arrival)


def _history(members: Sequence[Member]) -> Batch:
    return Batch(b"").joined_by(list(map(join_of, members)))


def _with_own_links(stream: Stream, batch: Batch) -> Batch:
    """Only an excerpt says whose a link domain is. One that none has may be the other side's, so it goes."""
    excerpts = EXCERPTS.get_all(stream.window, batch.excerpted).values()
    domains = dict.fromkeys(domain for each in excerpts for domain in each.link_domains)
    return replace(batch, link_domains=tuple(domains)[:MAX_LINK_DOMAINS])


def _recounted(stream: Stream, source: LoadedBatch, left: Batch, gone: list[Member]) -> Batch:
    if source.batch.size == source.batch.in_window <= _MOST_RECOUNTED and left.in_window > 0:
        ids = {each.id for each in gone}
        members = list_members(stream.window, source, _MOST_RECOUNTED, None).items
        # Any more have joined since the batch was read, and its backlog counts those.
        staying = [each for each in members if each.id not in ids][: left.in_window]
        if len(staying) == left.in_window:
            blank = Batch(
                left.id, exemplars=left.exemplars, in_window=left.in_window, excerpted=left.excerpted
            )
            blank = replace(blank, evidence=left.evidence.reports, is_overruled=left.is_overruled)
            blank = replace(blank, edits=left.edits, subjects=left.subjects)
            return replace(blank, tallies=left.tallies, merging=left.merging).counting(_history(staying))
    taken = _history(gone)
    minutes = {
        at: rest for at, count in left.minutes.items() if (rest := count - taken.minutes.get(at, 0)) > 0
    }
    return replace(
        left,
        size=left.size - taken.size,
        recipients=left.recipients - taken.recipients,
        minutes=minutes or left.minutes,
        evidence=left.evidence.less(taken.evidence),
    )
