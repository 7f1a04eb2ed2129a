"""ExpLink training (Yadav, Kobren, Monath and McCallum): w and α together, by a step of Adam for each set."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from mailflock.training.explink_loss import explink_loss
from mailflock.training.options import ExpLinkLoss
from mailflock.training.progress import Advance, unseen
from mailflock.training.sets import LabelledSet, Vector


@dataclass(frozen=True, slots=True)
class Descent:
    form: ExpLinkLoss
    steps: int
    c: float
    """The objective is ½‖w‖² + C × the loss over all sets."""
    flat: bool = True
    """Whether the tree will be cut at 0. See `explink_loss`."""
    # The authors' rates. Both fall to 0 over the steps.
    rate: float = 0.05
    alpha_rate: float = 0.005


def solve(
    sets: Sequence[LabelledSet], start: Vector, descent: Descent, seed: int, advance: Advance = unseen
) -> tuple[Vector, float]:
    """w and α, which starts at 0."""
    chance = np.random.default_rng(seed)
    order = np.concatenate([chance.permutation(len(sets)) for _ in range(descent.steps // len(sets) + 1)])
    parameters = np.append(start, 0.0)
    weights = parameters[:-1]
    rates = np.append(np.full(len(start), descent.rate), descent.alpha_rate)
    mean, square = np.zeros((2, len(parameters)))
    for step, at in enumerate(order[: descent.steps], 1):
        loss = explink_loss(sets[at], weights, parameters[-1], descent.form, descent.flat)
        gradient = np.append(loss.by_weights + weights / (descent.c * len(sets)), loss.by_alpha)
        # Adam (Kingma and Ba, 2015).
        mean += 0.1 * (gradient - mean)
        square += 0.001 * (gradient**2 - square)
        direction = mean / (1 - 0.9**step) / (np.sqrt(square / (1 - 0.999**step)) + 1e-8)
        parameters -= rates * (1 - step / descent.steps) * direction
        if descent.form is ExpLinkLoss.SLIDES:
            # That loss is relative, so w = 0 would minimise it. It is also blind to the constant.
            weights[:-1] *= np.linalg.norm(start[:-1]) / max(float(np.linalg.norm(weights[:-1])), 1e-12)
            weights[-1] = start[-1]
        advance()
    return weights, float(parameters[-1])
