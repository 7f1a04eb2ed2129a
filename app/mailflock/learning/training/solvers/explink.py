"""ExpLink training (Yadav, Kobren, Monath and McCallum): w and α together, by a step of Adam for each set."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from mailflock.learning.training.options import ExpLinkLoss
from mailflock.learning.training.progress import Advance, unseen
from mailflock.learning.training.solvers.adam import Adam, shuffled_epochs
from mailflock.learning.training.solvers.explink_loss import explink_loss
from mailflock.learning.training.solvers.sets import LabelledSet, Vector


@dataclass(frozen=True, slots=True)
class Descent:
    form: ExpLinkLoss
    steps: int
    c: float
    """The margin form's objective is ½‖w‖² + C × the loss over all sets."""
    flat: bool = True
    """Whether the tree will be cut at 0. See `explink_loss`."""
    # The authors' rates. Both fall to 0 over the steps.
    rate: float = 0.05
    alpha_rate: float = 0.005


def solve(
    sets: Sequence[LabelledSet], start: Vector, descent: Descent, seed: int, advance: Advance = unseen
) -> tuple[Vector, float]:
    """Returns w and α, which starts at 0. The constant is last, and the slides' loss needs w ≠ 0 at first."""
    parameters = np.append(start, 0.0)
    weights, length = parameters[:-1], np.linalg.norm(start[:-1])
    adam = Adam(np.append(np.full(len(start), descent.rate), descent.alpha_rate), descent.steps)
    for at in shuffled_epochs(len(sets), descent.steps, seed):
        loss = explink_loss(sets[at], weights, parameters[-1], descent.form, descent.flat)
        if descent.form is ExpLinkLoss.MARGIN:
            decay = weights / (descent.c * len(sets))
            parameters += adam.step(np.append(loss.by_weights + decay, loss.by_alpha))
        else:
            # The slides' loss is relative, so w = 0 would minimise it: w may turn, but keeps its length.
            # The loss is blind to the constant, which therefore stays as it is.
            free, gradient = weights[:-1], loss.by_weights[:-1]
            turning = gradient - free * (gradient @ free) / length**2
            parameters += adam.step(np.append(turning, [0, loss.by_alpha]))
            free *= length / np.linalg.norm(free)
        advance()
    return weights, float(parameters[-1])
