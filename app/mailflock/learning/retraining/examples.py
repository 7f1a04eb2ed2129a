"""The one form in which corrections, labels and the regression set are trained on and judged."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from mailflock.engine.features import FEATURES, Floats
from mailflock.engine.model import Model


@dataclass(frozen=True, slots=True)
class Example:
    """Says that a mail belongs with some mails of one batch, or that it does not."""

    features: Floats
    """A row for each of those mails."""
    together: bool
    weight: float = 1.0


@dataclass(frozen=True, slots=True)
class Table:
    """Holds examples as arrays. With Φ worked out, they serve every model that has the same trees."""

    phi: Floats
    example_of: NDArray[np.intp]
    """For each row of `phi`."""
    together: NDArray[np.bool_]
    weights: NDArray[np.float64]

    @classmethod
    def of(cls, examples: Sequence[Example], model: Model) -> Self:
        rows = np.concatenate([np.zeros((0, len(FEATURES)), np.float32), *(e.features for e in examples)])
        return cls(
            model.feature_map.phi(rows),
            np.repeat(np.arange(len(examples)), [len(each.features) for each in examples]),
            np.array([each.together for each in examples], np.bool_),
            np.array([each.weight for each in examples], np.float64),
        )

    def scores(self, model: Model) -> NDArray[np.float64]:
        """Returns the scores as the decoder gives them: the mail joins if its score is positive."""
        pairs = self.phi @ model.weights
        weighted = pairs * model.linkage.shares(pairs, self.example_of)
        return np.bincount(self.example_of, weighted).astype(np.float64)

    def signed_means(self, model: Model) -> NDArray[np.float64]:
        """Returns Φ's mean under the linkage, signed so that w times it is positive where w is right."""
        shares = model.linkage.shares(self.phi @ model.weights, self.example_of)
        starts = np.flatnonzero(np.diff(self.example_of, prepend=-1))
        means = np.add.reduceat(self.phi * shares.astype(np.float32)[:, None], starts)
        signed: NDArray[np.float64] = means * np.where(self.together, 1.0, -1.0)[:, None]
        return signed


def scores_of(examples: Sequence[Example], model: Model) -> NDArray[np.float64]:
    return Table.of(examples, model).scores(model) if examples else np.zeros(0)
