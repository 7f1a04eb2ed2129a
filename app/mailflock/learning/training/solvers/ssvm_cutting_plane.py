"""Optimization Problem 1 of Haider, Brefeld and Scheffer, by the cutting planes of Finley and Joachims.

    minimise    ½‖w‖² + C Σ_i ξ_i
    subject to  w·Ψ(y_i) + ξ_i ≥ w·Ψ(z) + Δ(y_i, z)    for each set i and clustering z

Each round decodes every set with the loss added to the similarities, and so finds its most violated z.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import cvxpy
import numpy as np

from mailflock.engine.clustering.greedy import decode_greedily
from mailflock.learning.training.progress import Advance, unseen
from mailflock.learning.training.solvers.quadratic import minimise
from mailflock.learning.training.solvers.sets import LabelledSet, Vector, condensed, square

# Finley and Joachims' ε, in units of Σ_j Δ_N, where one wrong pair of lone mails costs 2.
_TOLERANCE = 0.05
# Planes that have not bound for this many rounds are dropped, which keeps each QP small.
_PATIENCE = 5

Decoder = Callable[[Vector], Vector]
"""From a similarity matrix to the matrix z, which may be fractional."""


class _Plane(NamedTuple):
    of_set: int
    difference: Vector
    """Ψ(y) - Ψ(z)."""
    loss: float
    last_bound: int


def greedy_adjacency(similarity: Vector) -> Vector:
    batches = decode_greedily(similarity)
    return np.asarray(batches[:, None] == batches, np.float64)


def solve(
    sets: Sequence[LabelledSet],
    c: float,
    advance: Advance = unseen,
    decode: Decoder = greedy_adjacency,
    tolerance: float = _TOLERANCE,
) -> Vector:
    weights, slack = np.zeros(sets[0].phi.shape[1]), np.zeros(len(sets))
    planes: list[_Plane] = []
    rounds = 0
    while True:
        rounds += 1
        worst = (_Plane(at, *_most_violated(each, weights, decode), rounds) for at, each in enumerate(sets))
        new = [each for each in worst if _shortfall(each, weights) > slack[each.of_set] + tolerance]
        if not new:
            return weights
        weights, slack = _optimum(planes := planes + new, len(sets), c)
        planes = [
            each._replace(last_bound=rounds)
            if _shortfall(each, weights) > slack[each.of_set] - tolerance
            else each
            for each in planes
        ]
        planes = [each for each in planes if rounds - each.last_bound < _PATIENCE]
        advance()


def _most_violated(labelled: LabelledSet, weights: Vector, decode: Decoder) -> tuple[Vector, float]:
    signs, costs = labelled.signs, labelled.costs
    # Δ is linear in z (Section 4.1): it rewards joining the false pairs and parting the true.
    augmented = labelled.scores(weights) * np.abs(signs) - signs * costs
    wrong = np.abs(condensed(decode(square(augmented))) - (signs > 0))
    return (wrong * signs) @ labelled.phi, float(wrong @ costs)


def _shortfall(plane: _Plane, weights: Vector) -> float:
    return plane.loss - float(plane.difference @ weights)


def _optimum(planes: list[_Plane], sets: int, c: float) -> tuple[Vector, Vector]:
    of_set, differences, losses, _ = map(np.array, zip(*planes, strict=True))
    weights, slack = cvxpy.Variable(differences.shape[1]), cvxpy.Variable(sets, nonneg=True)
    found = minimise(weights, cvxpy.sum(slack), c, [differences @ weights + slack[of_set] >= losses])
    # From w and not from the solver, whose rounding could leave a plane violated for ever.
    least_slack = np.zeros(sets)
    np.maximum.at(least_slack, of_set, losses - differences @ found)
    return found, least_slack
