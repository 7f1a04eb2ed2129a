"""A labelled set, as both papers train on: a few items with Φ for every pair. Knows nothing of mail."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.spatial.distance import squareform

from mailflock.engine.clustering.loss import normalised_pair_costs

Vector = NDArray[np.float64]


@dataclass(frozen=True, eq=False)
class LabelledSet:
    """Holds a set of labelled mails. Its pairs are in SciPy's condensed order: 01, 02, ..., 12, ..."""

    phi: NDArray[np.floating[Any]]
    batches: NDArray[np.intp]
    families: NDArray[np.intp]

    def __len__(self) -> int:
        return len(self.batches)

    @cached_property
    def signs(self) -> Vector:
        """Returns +1 within a batch and -1 across families. Doubtful pairs get 0, and so teach nothing."""
        return joined_pairs(self.batches) + joined_pairs(self.families) - 1

    @cached_property
    def costs(self) -> Vector:
        """Returns what each pair adds to Σ_j Δ_N (Equation 15) if it is wrong."""
        return condensed(normalised_pair_costs(self.batches)) * np.abs(self.signs)

    def scores(self, weights: Vector) -> Vector:
        scores: Vector = self.phi @ weights
        return scores

    def similarity(self, weights: Vector) -> Vector:
        return square(self.scores(weights))


def joined_pairs(batches: NDArray[np.intp]) -> Vector:
    """Returns the paper's y, which says for each pair whether it is in one batch."""
    return condensed(batches[:, None] == batches)


def condensed(matrix: NDArray[Any]) -> Vector:
    return np.asarray(squareform(matrix, checks=False), np.float64)


def square(pairs: Vector) -> Vector:
    return np.asarray(squareform(pairs, checks=False), np.float64)
