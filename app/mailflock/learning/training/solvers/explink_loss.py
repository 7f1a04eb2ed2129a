"""ExpLink's loss on one set, and its gradient (Algorithm 1 of Yadav, Kobren, Monath and McCallum).

Each round merges the closest pure pair of clusters, Ψ⁺, until none is left. Ψ⁻ is an impure pair.

    slides:  Σ max(0, Ψ⁻ - Ψ⁺)                       over all impure pairs
    margin:  max(0, μ - Ψ⁺) + Σ max(0, μ + Ψ⁻)       over those that beat Ψ⁺ and share a cluster with it

The margin form is that of the authors' code, with its threshold τ at 0. Both are sums of ±Ψ, so it is
enough to count how often each pair of clusters is charged, and to differentiate Ψ once for each.
"""

from typing import NamedTuple

import numpy as np

from mailflock.engine.clustering.agglomerative import merge_exponentially
from mailflock.engine.clustering.merging import best_merges
from mailflock.learning.training.options import ExpLinkLoss
from mailflock.learning.training.solvers.sets import LabelledSet, Vector, condensed

MARGIN = 2.0


class Loss(NamedTuple):
    value: float
    by_weights: Vector
    by_alpha: float


def explink_loss(labelled: LabelledSet, weights: Vector, alpha: float, form: ExpLinkLoss, flat: bool) -> Loss:
    """Returns the loss. With `flat`, the margin form also charges each cluster's closest impure pair.

    The authors' rounds never look at two items that are both alone, which does no harm to a tree.
    But a cut at 0 has to keep those apart too, and most mail that people write is alone.
    """
    clusters = _Clusters(labelled, weights, alpha)
    psi, impure, charges = clusters.psi, clusters.impure, clusters.charges
    pure = labelled.batches[:, None] == labelled.batches
    table = np.where(pure, psi, -np.inf)
    margins = 0
    for a, b, closest in best_merges(table, lambda a, b: np.where(pure[a], clusters.merge(a, b), -np.inf)):
        if form is ExpLinkLoss.SLIDES:
            beating = impure & (psi > closest)
            charges += beating / 2
            charges[a, b] -= beating.sum() / 2
        else:
            beating = impure[[a, b]] & (psi[[a, b]] > max(closest, -MARGIN))
            charges[[a, b]] += beating
            charges[a, b] -= closest < MARGIN
            margins += int(beating.sum()) + (closest < MARGIN)
    if flat and form is ExpLinkLoss.MARGIN:
        rivals = np.where(impure, psi, -np.inf)
        tempted = np.flatnonzero(rivals.max(axis=1) > -MARGIN)
        charges[tempted, rivals[tempted].argmax(axis=1)] += 1
        margins += len(tempted)
    for cluster in np.flatnonzero(charges.any(axis=1)):
        clusters.settle(int(cluster))
    by_pair = condensed(clusters.by_similarity + clusters.by_similarity.T)
    charged = np.flatnonzero(by_pair)
    return Loss(
        clusters.total + MARGIN * margins, by_pair[charged] @ labelled.phi[charged], clusters.by_alpha
    )


class _Clusters:
    """Holds pure clusters, each known by its first item, and the sum of charges × Ψ with its derivatives."""

    def __init__(self, labelled: LabelledSet, weights: Vector, alpha: float) -> None:
        self._similarity, self._alpha = labelled.similarity(weights), alpha
        self._log_mass = alpha * self._similarity
        self._cluster_of = np.arange(len(labelled))
        self.psi = self._similarity.copy()
        self.impure = labelled.families[:, None] != labelled.families
        self.charges = np.zeros_like(self.psi)
        self.total, self.by_alpha, self.by_similarity = 0.0, 0.0, np.zeros_like(self.psi)

    def merge(self, kept: int, absorbed: int) -> Vector:
        self.settle(kept)
        self.settle(absorbed)
        row = merge_exponentially(self.psi, self._log_mass, kept, absorbed)
        self.psi[kept] = self.psi[:, kept] = row
        self.impure[absorbed] = self.impure[:, absorbed] = False
        self._cluster_of[self._cluster_of == absorbed] = kept
        return row

    def settle(self, cluster: int) -> None:
        """Adds in the charges on a cluster's pairs, as must be done before its Ψ changes."""
        charges = self.charges[cluster] + self.charges[:, cluster]
        if not charges.any():
            return
        self.charges[cluster] = self.charges[:, cluster] = 0
        columns = np.flatnonzero(charges[self._cluster_of])
        block, others = np.ix_(self._cluster_of == cluster, columns), self._cluster_of[columns]
        scores = self._similarity[block]
        # With p = exp(αs) / Σ exp(αs):  ∂Ψ/∂s = p·(1 + α(s - Ψ))  and  ∂Ψ/∂α = Σ p·s·(s - Ψ).
        shares = charges[others] * np.exp(self._alpha * scores - self._log_mass[cluster, others])
        above = scores - self.psi[cluster, others]
        self.total += float((shares * scores).sum())
        self.by_similarity[block] += shares * (1 + self._alpha * above)
        self.by_alpha += float((shares * scores * above).sum())
