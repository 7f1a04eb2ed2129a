"""Adam (Kingma and Ba, 2015), with rates that fall to 0 over a known number of steps."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Reals = NDArray[np.floating[Any]]


class Adam:
    def __init__(self, rates: Reals, steps: int) -> None:
        self._rates, self._steps, self._taken = rates, steps, 0
        self._mean, self._square = np.zeros_like(rates), np.zeros_like(rates)

    def step(self, gradient: Reals) -> Reals:
        """Returns what to add to the parameters."""
        rates = self._rates * (1 - self._taken / self._steps)
        self._taken += 1
        self._mean += 0.1 * (gradient - self._mean)
        self._square += 0.001 * (gradient**2 - self._square)
        mean, square = self._mean / (1 - 0.9**self._taken), self._square / (1 - 0.999**self._taken)
        change: Reals = -rates * mean / (np.sqrt(square) + 1e-8)
        return change


def shuffled_epochs(items: int, steps: int, seed: int) -> NDArray[np.intp]:
    """Returns the item to take each step on."""
    chance = np.random.default_rng(seed)
    return np.concatenate([chance.permutation(items) for _ in range(steps // items + 1)])[:steps]
