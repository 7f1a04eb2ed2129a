"""The threshold of a model whose training does not fix one."""

from collections.abc import Callable, Sequence

import numpy as np

from mailflock.engine.clustering.linkage import Linkage
from mailflock.engine.clustering.loss import normalised_loss
from mailflock.engine.features import Floats
from mailflock.learning.training.decisions import Decision


def best_threshold(
    decisions: Sequence[Decision], scores: Callable[[Floats], Floats], linkage: Linkage
) -> float:
    """Returns the threshold with the least Δ_N over the decisions. The linkage must not count members."""
    outcomes = []
    for each in decisions:
        batch, score = linkage.best(scores(each.features), each.batch_of, each.members)
        saved = normalised_loss(each.true_batch, batch) - normalised_loss(each.true_batch, None)
        outcomes.append((score, saved))
    best_scores, saved_by_parting = np.array(sorted(outcomes)).T
    edges = np.concatenate(([best_scores[0] - 1], best_scores, [best_scores[-1] + 1]))
    # Entry i is for a threshold between edges i and i + 1, which cannot lie between equal scores.
    savings = np.where(np.diff(edges) > 0, np.append(0, saved_by_parting.cumsum()), -np.inf)
    # Of equally good thresholds the highest, as a wrong join is the costlier error.
    at = np.flatnonzero(savings == savings.max())[-1]
    return float(edges[at] + edges[at + 1]) / 2
