"""Fitting w near the w₀ of the model in use. Φ, with its trees, and the linkage stay as they are.

    minimise    ½‖w - w₀‖² + C Σ weight · hinge(margin - w·x) + A Σ hinge(min(1, w₀·a) - w·a)

x runs over the examples, and a over the anchors from the regression set. An anchor asks only for the margin
that it had, so anchors alone leave w at w₀.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from mailflock.engine.model import Model
from mailflock.learning.retraining.examples import Example, Table

Vector = NDArray[np.float64]

# The hinge's corner is rounded over this width. Beyond it, a mistaken correction pulls no harder.
_CORNER = 0.25
# With an α, a batch's mean depends on w. It is taken at the last w, to keep each round convex.
_ROUNDS = 2


@dataclass(frozen=True, slots=True)
class Pull:
    """Holds the three constants of retraining: C, A and the margin."""

    c: float
    anchor: float
    margin: float


# Among the best on training streams, where many do about as well: see scripts/retraining-experiment --tune.
CHOSEN = Pull(c=1.0, anchor=0.3, margin=1.0)


def fitted(
    model: Model, examples: Sequence[Example], anchors: Sequence[Example], pull: Pull = CHOSEN
) -> Model:
    # Imported here, because the command line should start without it.
    from scipy.optimize import minimize

    if not examples:
        return model
    start, table = model.weights.astype(np.float64), Table.of([*examples, *anchors], model)
    is_anchor = np.arange(len(table.weights)) >= len(examples)
    margins = np.where(is_anchor, np.minimum(table.signed_means(model) @ start, 1), pull.margin)
    costs = table.weights * np.where(is_anchor, pull.anchor, pull.c)

    def objective(weights: Vector, rows: Vector) -> tuple[float, Vector]:
        shortfall = np.maximum(margins - rows @ weights, 0)
        slope, moved = np.minimum(shortfall / _CORNER, 1), weights - start
        loss = costs @ (slope * (shortfall - slope * _CORNER / 2))
        pulling = np.flatnonzero(slope)
        return float(moved @ moved / 2 + loss), moved - (costs * slope)[pulling] @ rows[pulling]

    for _ in range(_ROUNDS):
        found = minimize(objective, model.weights, table.signed_means(model), jac=True, method="L-BFGS-B")
        model = replace(model, weights=found.x.astype(np.float32))
    return model
