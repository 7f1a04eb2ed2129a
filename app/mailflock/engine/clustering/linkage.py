"""How a mail's similarities to the members of a batch add up to one figure for the batch."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

# Sums of such powers stay finite and above zero.
MAX_EXPONENT = 600


class Choice(NamedTuple):
    batch: int
    score: float
    """Per pair. The mail joins the batch only if this is positive."""


@dataclass(frozen=True, slots=True)
class Linkage:
    """Mean × members, so that a few exemplars can stand for all. The defaults give Algorithm 1's sum."""

    cap: int | None = None
    """The most members that count. Without it, a giant batch at +0.01 outbids a perfect match."""
    alpha: float = 0.0
    """Weighs similarity s by exp(αs), as ExpLink does: 0 is the mean, and +∞ the nearest member."""
    least_share: float = 0.0
    """Of the best mean. A batch that matches less well cannot win by its size."""

    def weight(self, members: NDArray[np.integer[Any]]) -> NDArray[np.integer[Any]]:
        return members if self.cap is None else np.minimum(members, self.cap)

    def shares(self, scores: NDArray[np.floating[Any]], batch_of: NDArray[np.intp]) -> NDArray[np.float64]:
        """Returns each pair's share in its batch's mean."""
        exponents = np.multiply(scores, self.alpha, dtype=np.float64)
        weights = np.exp(np.maximum(np.minimum(exponents, MAX_EXPONENT), -MAX_EXPONENT))
        shares: NDArray[np.float64] = weights / np.bincount(batch_of, weights).take(batch_of)
        return shares

    def means(self, scores: NDArray[np.floating[Any]], batch_of: NDArray[np.intp]) -> NDArray[Any]:
        return np.bincount(batch_of, scores * self.shares(scores, batch_of))

    def best(
        self, scores: NDArray[np.floating[Any]], batch_of: NDArray[np.intp], members: NDArray[np.intp]
    ) -> Choice:
        """Returns the best batch, the first of equals. `scores[i]` is to a mail of batch `batch_of[i]`."""
        means = self.means(scores, batch_of)
        # If no batch is positive, the nearest miss is the one to report, whatever its size.
        is_close = means > max(0, self.least_share * means.max())
        batch = int(np.where(is_close, means * self.weight(members), means).argmax())
        return Choice(batch, float(means[batch]))
