"""The best batch for a mail: Algorithm 1, against a few exemplars of a few candidate batches."""

from typing import NamedTuple

import numpy as np
from msgspec.structs import replace
from numpy.typing import NDArray

from mailflock.fingerprint.fingerprint import Fingerprint
from mailflock.model.model import Model
from mailflock.window.batch import LoadedBatch

# A pinned batch counts as a large one, or the batch that it was split from would outbid it by size.
_PINNED_MEMBERS = 32


class Match(NamedTuple):
    loaded: LoadedBatch
    score: float
    pinned_score: float | None
    """Against the frozen exemplars alone."""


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


def side_by_side(batches: list[LoadedBatch]) -> tuple[list[Fingerprint], NDArray[np.intp], NDArray[np.intp]]:
    """All exemplars, the batch that each is from, and each batch's number of members."""
    return (
        [exemplar.fingerprint for each in batches for exemplar in each.exemplars],
        np.array([at for at, each in enumerate(batches) for _ in each.exemplars]),
        np.array([each.batch.in_window for each in batches]),
    )
