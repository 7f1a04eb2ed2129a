"""Indexed sequential decoding: Algorithm 1, against a few exemplars of a few candidate batches."""

import os

import numpy as np
from msgspec.structs import replace
from numpy.typing import NDArray

from mailflock.errors import InputError
from mailflock.similarity.fingerprint import Fingerprint
from mailflock.similarity.model import Model
from mailflock.window.batch import Batch, LoadedBatch
from mailflock.window.member import ID_BYTES, Member
from mailflock.window.stream import Stream

# How often a mail that would open a batch looks again because its keys changed meanwhile. This is
# what makes one batch of a burst that reaches several workers at once.
_WARY_ATTEMPTS = 6


def place(member: Member, stream: Stream, model: Model) -> tuple[Member, Batch]:
    """Commits the mail to its batch, and returns both as stored."""
    attempts = stream.attempts()
    while True:
        attempt, seen = next(attempts), stream.neighbourhood(member)
        if seen.earlier_try and seen.candidates:
            if member.retry_content != seen.earlier_try.retry_content:
                raise InputError("this idempotency key was already used for a different mail")
            return seen.earlier_try, seen.candidates[0].batch
        best, score = _best(member, seen.candidates, model)
        target = best or empty_batch()
        placed = replace(member, batch_id=target.batch.id, score=score, opened_batch=not best)
        if batch := stream.add(placed, target, seen, wary=not best and attempt < _WARY_ATTEMPTS):
            return placed, batch


def empty_batch() -> LoadedBatch:
    return LoadedBatch(Batch(os.urandom(ID_BYTES)), [])


def side_by_side(batches: list[LoadedBatch]) -> tuple[list[Fingerprint], NDArray[np.intp], NDArray[np.intp]]:
    """All exemplars, the batch that each is from, and each batch's number of members."""
    return (
        [exemplar.fingerprint for each in batches for exemplar in each.exemplars],
        np.array([at for at, each in enumerate(batches) for _ in each.exemplars]),
        np.array([each.batch.in_window for each in batches]),
    )


def _best(
    member: Member, candidates: list[LoadedBatch], model: Model
) -> tuple[LoadedBatch | None, float | None]:
    """The batch to join, if any, and the best candidate's score."""
    if not candidates:
        return None, None
    exemplars, batch_of, members = side_by_side(candidates)
    choice = model.linkage.best(model.scores(member.fingerprint, exemplars), batch_of, members)
    return candidates[choice.batch] if choice.score > 0 else None, round(choice.score, 4)
