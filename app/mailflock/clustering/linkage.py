"""How a mail's similarities to the members of a batch add up to one figure for the batch."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray


class Choice(NamedTuple):
    batch: int
    score: float
    """Per pair. The mail joins the batch only if this is positive."""


@dataclass(frozen=True, slots=True)
class SumLinkage:
    """The sum of Algorithm 1, written as mean × members so that a few exemplars can stand for all.

    With no cap it is the paper's sum, in which a giant batch at +0.01 outbids a perfect match.
    """

    cap: int | None = None

    def weight(self, members: NDArray[np.integer[Any]]) -> NDArray[np.integer[Any]]:
        return members if self.cap is None else np.minimum(members, self.cap)

    def best(
        self, scores: NDArray[np.floating[Any]], batch_of: NDArray[np.intp], members: NDArray[np.intp]
    ) -> Choice:
        """`scores[i]` is the similarity to a mail of batch `batch_of[i]`. Of equals, the first wins."""
        means = np.bincount(batch_of, scores) / np.bincount(batch_of)
        # If no batch is positive, the nearest miss is the one to report, whatever its size.
        batch = int(np.where(means > 0, means * self.weight(members), means).argmax())
        return Choice(batch, float(means[batch]))
