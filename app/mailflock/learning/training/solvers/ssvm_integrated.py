"""Optimization Problem 2 of Haider, Brefeld and Scheffer: Problem 1 as a single quadratic programme.

Write u = |z - y| for how wrong each pair is, v = ±1 for its label and e for its cost in Δ. A set's
slack is then the optimum of the loss-augmented LP, or of that LP's dual:

    ξ = max  Σ (e - v·w·Φ)·u    subject to  B·u ≤ r  and  0 ≤ u ≤ 1
      = min  Σν + r·λ           subject to  ν + Bᵀλ ≥ e - v·w·Φ  and  λ, ν ≥ 0        (10), (11), (12)

B·u ≤ r are the triangle constraints A·z ≤ 1, with z = y + (1 - 2y)·u put in. The minimum joins the
outer one over w. There is a λ for each triangle and a row (11) for each pair, but nearly all of the
former are 0 and nearly all of the latter slack. So the solver starts with none. It is given the rows
that w violates, and the λ of the triangles that u, the dual solution, violates. When there are
neither, the solution is optimal for the whole problem.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import cvxpy
import numpy as np
from numpy.typing import NDArray
from scipy.sparse import block_diag, csr_array

from mailflock.engine.clustering.lp import triangle_matrix, violated_triangles
from mailflock.learning.training.progress import Advance, unseen
from mailflock.learning.training.solvers.quadratic import minimise
from mailflock.learning.training.solvers.sets import LabelledSet, Vector, square

_TOLERANCE = 1e-3
_ROWS_PER_ROUND = 600


@dataclass(slots=True)
class _Part:
    """Holds what the solver has been given of one set, and what it found."""

    labelled: LabelledSet
    given: NDArray[np.bool_]
    triangles: NDArray[np.intp]
    wrong: Vector
    """u."""
    relief: Vector
    """Bᵀλ."""

    @property
    def truth(self) -> Vector:
        return (self.labelled.signs > 0).astype(np.float64)

    def constraints(self) -> tuple[csr_array, Vector]:
        """Returns the constraints' matrix B and their bounds r."""
        triangles = triangle_matrix(self.triangles, len(self.given))
        return csr_array(triangles * (1 - 2 * self.truth)), 1 - triangles @ self.truth


def solve(sets: Sequence[LabelledSet], c: float, advance: Advance = unseen) -> Vector:
    weights = np.zeros(sets[0].phi.shape[1])
    parts = [_nothing_of(each) for each in sets]
    rows = max(1, _ROWS_PER_ROUND // len(sets))
    while sum(_add_triangles(part) + _add_rows(part, weights, rows) for part in parts):
        weights = _optimum(parts, c)
        advance()
    return weights


def _nothing_of(labelled: LabelledSet) -> _Part:
    pairs = len(labelled.phi)
    return _Part(labelled, np.zeros(pairs, np.bool_), np.zeros((0, 3), np.intp), *np.zeros((2, pairs)))


def _add_triangles(part: _Part) -> int:
    together = square(np.abs(part.truth - part.wrong)) + np.eye(len(part.labelled))
    before = len(part.triangles)
    violated = violated_triangles(together, _TOLERANCE)
    part.triangles = np.unique(np.concatenate((part.triangles, violated)), axis=0)
    return len(part.triangles) - before


def _add_rows(part: _Part, weights: Vector, most: int) -> int:
    labelled = part.labelled
    excess = np.where(part.given, 0, labelled.costs - labelled.signs * labelled.scores(weights) - part.relief)
    worst = np.argsort(-excess, kind="stable")[: min(most, int((excess > _TOLERANCE).sum()))]
    part.given[worst] = True
    return len(worst)


def _optimum(parts: list[_Part], c: float) -> Vector:
    margins = np.concatenate([p.labelled.signs[p.given, None] * p.labelled.phi[p.given] for p in parts])
    costs = np.concatenate([p.labelled.costs[p.given] for p in parts])
    blocks, rooms = zip(*(part.constraints() for part in parts), strict=True)
    b, room = block_diag(blocks, format="csc"), np.concatenate(rooms)
    given = np.concatenate([part.given for part in parts])

    weights, nu = cvxpy.Variable(margins.shape[1]), cvxpy.Variable(len(costs), nonneg=True)
    slack, covered = cvxpy.sum(nu), margins @ weights + nu
    if len(room):
        lambdas = cvxpy.Variable(len(room), nonneg=True)
        slack, covered = slack + room @ lambdas, covered + b[:, given].T @ lambdas
    rows = covered >= costs
    found = minimise(weights, slack, c, [rows])

    wrong = np.zeros(len(given))
    wrong[given] = (rows.dual_value / c).clip(0, 1)
    relief = b.T @ lambdas.value if len(room) else np.zeros(len(given))
    ends = np.cumsum([len(part.given) for part in parts])
    for part, its_wrong, its_relief in zip(
        parts, np.split(wrong, ends), np.split(relief, ends), strict=False
    ):
        part.wrong, part.relief = its_wrong, its_relief
    return found
