"""Optimization Problem 3 of Haider, Brefeld and Scheffer: the sequential structural SVM.

    minimise    ½‖w‖² + C Σ_j ξ_j
    subject to  w·Ψ(true choice for j) + ξ_j ≥ w·Ψ(c) + Δ_N(j, c)    for each mail j and choice c

Only mail j's own pairs differ between its choices (Equation 14). So Ψ of joining a batch is the
linkage's sum of Φ over that batch, and Ψ of opening one is 0.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import cvxpy
import numpy as np
from numpy.typing import NDArray

from mailflock.engine.clustering.linkage import Linkage
from mailflock.engine.clustering.loss import normalised_loss
from mailflock.engine.features import Floats
from mailflock.learning.training.decisions import Decision
from mailflock.learning.training.solvers.quadratic import minimise

_TOLERANCE = 1e-3
_ADDED_PER_ROUND = 500


@dataclass(frozen=True, slots=True)
class Constraints:
    """Row r says: w·differences[r] + ξ[mail[r]] ≥ losses[r]."""

    differences: NDArray[np.float64]
    losses: NDArray[np.float64]
    mail: NDArray[np.intp]


def constraints_of(
    decisions: Sequence[Decision],
    phi: Callable[[Floats], Floats],
    linkage: Linkage,
    earlier: NDArray[np.float64] | None = None,
) -> Constraints:
    """Returns the constraints. With an α, Ψ depends on w, and is taken at an `earlier` w to stay convex."""
    differences, losses, mail = [], [], []
    for number, decision in enumerate(decisions):
        in_batch = decision.batch_of == np.arange(len(decision.members))[:, None]
        rows = phi(decision.features)
        scores = np.zeros(len(rows)) if earlier is None else rows @ earlier
        means = in_batch * linkage.shares(scores, decision.batch_of) @ rows
        psi: dict[int | None, NDArray[np.float64]] = {None: np.zeros(means.shape[1])}
        psi.update(enumerate(means * linkage.weight(decision.members)[:, None]))
        true_psi = psi.pop(decision.true_batch)
        for choice, wrong_psi in psi.items():
            differences.append(true_psi - wrong_psi)
            losses.append(normalised_loss(decision.true_batch, choice))
            mail.append(number)
    return Constraints(np.array(differences), np.array(losses, np.float64), np.array(mail))


def solve(constraints: Constraints, c: float, advance: Callable[[], object]) -> NDArray[np.float64]:
    """Returns the optimal w. Few constraints bind, so the solver gets only those found violated so far."""
    differences, losses, mail = constraints.differences, constraints.losses, constraints.mail
    weights = np.zeros(differences.shape[1])
    active = np.zeros(len(losses), np.bool_)
    chance = np.random.default_rng(0)
    while True:
        shortfall = losses - differences @ weights
        slack = np.zeros(mail.max() + 1)
        np.maximum.at(slack, mail[active], shortfall[active])
        excess = shortfall - slack[mail]
        violated = np.flatnonzero(excess > _TOLERANCE)
        if not len(violated):
            return weights
        # The worst violation of each mail, for a random few hundred mails.
        worst_first = violated[np.argsort(-excess[violated], kind="stable")]
        worst = worst_first[np.unique(mail[worst_first], return_index=True)[1]]
        active[chance.permutation(worst)[:_ADDED_PER_ROUND]] = True
        weights = _solve_exactly(Constraints(differences[active], losses[active], mail[active]), c)
        advance()


def _solve_exactly(constraints: Constraints, c: float) -> NDArray[np.float64]:
    mails, slack_of = np.unique(constraints.mail, return_inverse=True)
    weights, slack = cvxpy.Variable(constraints.differences.shape[1]), cvxpy.Variable(len(mails), nonneg=True)
    margins = constraints.differences @ weights + slack[slack_of] >= constraints.losses
    return minimise(weights, cvxpy.sum(slack), c, [margins])
