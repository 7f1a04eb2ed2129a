"""A mail's entry into the window: first where it goes, and then all that is written with it."""

import time
from typing import NamedTuple

from msgspec.structs import replace

from mailflock.errors import InputError
from mailflock.store.change import NO_REVISION, Change
from mailflock.window import changes, common, index, sort_keys
from mailflock.window.backlog import join_of
from mailflock.window.batch import EARLY_EXEMPLARS, Batch, LoadedBatch, empty_batch, trimmed
from mailflock.window.distinct import frequent
from mailflock.window.edits.pins import pin_for
from mailflock.window.member import Member, Ruling
from mailflock.window.pin import Verdict
from mailflock.window.records.alerting.accounts import Accounted, write_account
from mailflock.window.records.alerting.alerts import RaisedAlert, add_alert
from mailflock.window.records.alerting.tallies import Tallied, write_tally
from mailflock.window.records.aliases import ALIASES
from mailflock.window.records.audit import Author
from mailflock.window.records.excerpts import EXCERPTS, EXCERPTS_PER_BATCH, MAX_LINK_DOMAINS, Excerpt
from mailflock.window.records.held import add_held
from mailflock.window.records.pinned_batches import repinned
from mailflock.window.stream import Neighbourhood

# How often a mail that would open a batch looks again because its keys changed meanwhile. This is
# what makes one batch of a burst that reaches several workers at once.
_WARY_ATTEMPTS = 6


class Placement(NamedTuple):
    """Where a mail would go. Nothing is written yet."""

    member: Member
    batch: Batch
    """With the mail counted."""
    target: LoadedBatch
    """The same batch as it was read."""
    near: Neighbourhood

    @property
    def is_retry(self) -> bool:
        return self.near.earlier_try is not None

    @property
    def takes_excerpt(self) -> bool:
        """Never of a mail that is alone, which is most likely one that a person wrote."""
        is_full = len(self.batch.excerpted) >= EXCERPTS_PER_BATCH
        return not (self.is_retry or self.member.opened_batch or is_full or self.target.claim)


class Consequences(NamedTuple):
    """What was decided about a mail, besides its batch."""

    ruling: Ruling
    tally: Tallied | None = None
    account: Accounted | None = None
    verdict: Verdict | None = None
    """One that a rule gives its batch."""
    alerts: tuple[RaisedAlert, ...] = ()
    excerpt: Excerpt | None = None
    record_age: float = 0.0
    alias: bytes = b""
    """Another id that is to lead to its batch."""


def placed(
    member: Member, near: Neighbourhood, joined: LoadedBatch | None, score: float | None, new_id: bytes = b""
) -> Placement:
    """In `joined`, or else in a new batch. A retry stays where its earlier try is."""
    if near.earlier_try:
        (own,) = near.candidates
        return Placement(_retried(member, near.earlier_try), own.batch, own, near)
    target = joined or empty_batch(new_id)
    before = target.batch
    member = replace(member, batch_id=before.id, score=score, opened_batch=not joined)
    after = before.joined_by([join_of(member)])
    if joined:
        counted = [member] if before.size > 1 else [*target.exemplars, member]
        after = replace(after, subjects=frequent(before.subjects, changes.subjects_of(counted)))
    if before.in_window < EARLY_EXEMPLARS or index.is_novel(member, before.id, near.postings):
        after = replace(after, exemplars=trimmed((*before.exemplars, member.id)))
    return Placement(member, after, target, near)


def entering(placement: Placement, decided: Consequences | None = None, attempt: int = 0) -> Change | None:
    """None for a retry that changes nothing."""
    member, batch, target, near = placement
    ruling, tally, account, verdict, alerts, excerpt, record_age, alias = decided or Consequences(
        member.ruling
    )
    if ruling != member.ruling:
        member = replace(member, action=ruling.action, reason=ruling.reason)
    if member == near.earlier_try:
        return None
    if tally and member.opened_batch:
        batch = replace(batch, tallies={tally.sender: tally.spans})
    if excerpt:
        domains = tuple(dict.fromkeys(excerpt.link_domains + batch.link_domains))[:MAX_LINK_DOMAINS]
        batch = replace(batch, excerpted=(*batch.excerpted, member.id), link_domains=domains)
    if verdict:
        batch = replace(batch, pinned=True, edits=batch.edits + 1)

    if near.earlier_try:
        changes.add_replacing(change := Change(), near.earlier_try, member)
    else:
        change = changes.entering(member, target, batch, near.postings)
        change.postings += common.sightings(member, member.id in batch.exemplars, near.blocks)
        change.expected_postings = _must_not_change(member, near, attempt)
        if target.exemplars and target.batch.size >= sort_keys.MIN_LISTED_SIZE and not (excerpt or verdict):
            change.or_backlog[batch.id] = join_of(member).packed()
            if target.claim:
                change.expected_revisions[batch.id] = NO_REVISION
    if tally and not member.opened_batch:
        write_tally(change, batch.id, tally)
    if excerpt:
        EXCERPTS.put(change, member.id, excerpt)
    if account:
        write_account(change, account)
    if verdict:
        pin = pin_for(target._replace(exemplars=[*target.exemplars, member]), verdict)
        repinned(change, batch, target.pin, pin)
        Author(verdict.by, verdict.note, record_age).sign(
            change, batch.id, "set", target.verdict, pin.verdict
        )
    for alert in alerts:
        add_alert(change, alert, record_age)
    if alias:
        ALIASES.put(change, alias, batch.id, time.time() + record_age)
    if member.action == "hold" and member.queue_id:
        add_held(change, member, record_age)
    return change


def _must_not_change(member: Member, near: Neighbourhood, attempt: int) -> dict[bytes, bytes]:
    """For a mail that opens a batch, a twin's new batch would show under the keys that had none."""
    postings = {}
    if member.opened_batch and attempt < _WARY_ATTEMPTS:
        unused = {key: b"" for key in member.fingerprint.keys if not near.postings[key]}
        postings = unused or index.selective(near.postings)
    if member.retry_key:
        postings[index.retry_key(member)] = near.postings[index.retry_key(member)]
    return postings


def _retried(member: Member, earlier: Member) -> Member:
    if member.retry_content != earlier.retry_content:
        raise InputError("this idempotency key was already used for a different mail")
    again = earlier
    if member.queue_id not in ("", earlier.queue_id):
        former = earlier.queue_id if earlier.was_accepted else earlier.former_queue_id
        again = replace(earlier, queue_id=member.queue_id, server=member.server, former_queue_id=former)
    return replace(again, exemption=earlier.exemption or member.exemption)
