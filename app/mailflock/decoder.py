"""Indexed sequential decoding: Algorithm 1, against a few exemplars of a few candidate batches."""

import os
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from msgspec.structs import replace
from numpy.typing import NDArray

from mailflock.errors import InputError
from mailflock.similarity.fingerprint import Fingerprint
from mailflock.similarity.model import Model
from mailflock.window import changes
from mailflock.window.batch import Batch, LoadedBatch
from mailflock.window.interface import Change
from mailflock.window.member import ID_BYTES, Member
from mailflock.window.stream import Stream

# How often a mail that would open a batch looks again because its keys changed meanwhile. This is
# what makes one batch of a burst that reaches several workers at once.
_WARY_ATTEMPTS = 6
# A pinned batch counts as a large one, or the batch that it was split from would outbid it by size.
_PINNED_MEMBERS = 32


class Match(NamedTuple):
    loaded: LoadedBatch
    score: float
    pinned_score: float | None
    """Against the frozen exemplars alone."""


@dataclass(frozen=True, slots=True)
class Placing:
    """Where a mail would go, as a change that is not committed yet."""

    change: Change
    target: LoadedBatch
    """As it was before."""
    pinned_score: float | None
    earlier_try: Member | None = None

    @property
    def member(self) -> Member:
        return self.change.put_mails[0]

    @property
    def batch(self) -> Batch:
        return self.change.put_batches[0]

    def amend_member(self, **fields: Any) -> None:
        self.change.put_mails[0] = replace(self.member, **fields)

    def amend_batch(self, **fields: Any) -> None:
        """Only with fields that no list is ordered by."""
        self.change.put_batches[0] = replace(self.batch, **fields)


def placings(member: Member, stream: Stream, model: Model) -> Iterator[Placing]:
    """Each from a fresh look at the window, until the caller has committed one."""
    for attempt in stream.attempts():
        seen = stream.neighbourhood(member)
        match = best_match(member.fingerprint, seen.candidates, model)
        if match and seen.earlier_try:
            yield _retry(member, seen.earlier_try, match)
            continue
        joined = match if match and match.score > 0 else None
        target = joined.loaded if joined else empty_batch()
        score = round(match.score, 4) if match else None
        placed = replace(member, batch_id=target.batch.id, score=score, opened_batch=not joined)
        change = seen.entering(placed, target, wary=not joined and attempt < _WARY_ATTEMPTS)
        yield Placing(change, target, joined.pinned_score if joined else None)


def place(member: Member, stream: Stream, model: Model) -> tuple[Member, Batch]:
    """Commits the mail to its batch, and returns both as stored."""
    placing = next(each for each in placings(member, stream, model) if stream.commit(each.change))
    return placing.member, placing.batch


def best_match(mail: Fingerprint, candidates: list[LoadedBatch], model: Model) -> Match | None:
    """The batch to join if its score is positive, and else the nearest miss."""
    groups = [(each, group) for each in candidates for group in _groups(each)]
    if not groups:
        return None
    exemplars, batch_of, members = side_by_side([group for _, group in groups])
    scores = model.scores(mail, exemplars)
    choice = model.linkage.best(scores, batch_of, members)
    best = groups[choice.batch][0]
    if not best.pinned:
        return Match(best, choice.score, None)
    frozen = [at for at, (each, group) in enumerate(groups) if each is best and group.pin]
    rows = np.isin(batch_of, frozen)
    pinned = model.linkage.best(scores[rows], batch_of[rows] - frozen[0], members[frozen])
    return Match(best, choice.score, pinned.score)


def _groups(loaded: LoadedBatch) -> list[LoadedBatch]:
    """What is scored of a batch: its exemplars, and each group of frozen ones, which alone keep the pin."""
    if not loaded.pin:
        return [loaded] if loaded.exemplars else []
    batch = replace(loaded.batch, in_window=max(loaded.batch.in_window, _PINNED_MEMBERS))
    frozen = [LoadedBatch(batch, list(group), loaded.pin) for group in loaded.pin.groups]
    return [*frozen, LoadedBatch(batch, loaded.exemplars)] if loaded.exemplars else frozen


def _retry(member: Member, earlier: Member, match: Match) -> Placing:
    if member.retry_content != earlier.retry_content:
        raise InputError("this idempotency key was already used for a different mail")
    again = earlier
    if member.queue_id not in ("", earlier.queue_id):
        former = earlier.queue_id if earlier.was_accepted else earlier.former_queue_id
        again = replace(earlier, queue_id=member.queue_id, server=member.server, former_queue_id=former)
    again = replace(again, exemption=earlier.exemption or member.exemption)
    return Placing(
        changes.retried(earlier, again, match.loaded.batch), match.loaded, match.pinned_score, earlier
    )


def empty_batch() -> LoadedBatch:
    return LoadedBatch(Batch(os.urandom(ID_BYTES)), [])


def side_by_side(batches: list[LoadedBatch]) -> tuple[list[Fingerprint], NDArray[np.intp], NDArray[np.intp]]:
    """All exemplars, the batch that each is from, and each batch's number of members."""
    return (
        [exemplar.fingerprint for each in batches for exemplar in each.exemplars],
        np.array([at for at, each in enumerate(batches) for _ in each.exemplars]),
        np.array([each.batch.in_window for each in batches]),
    )
