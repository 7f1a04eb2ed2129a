"""Agglomerative clustering with the exponential linkage of Yadav, Kobren, Monath and McCallum (ICML 2019).

    Ψ(A, B) = Σ s·exp(αs) / Σ exp(αs)    over the similarities s across A and B

α = +∞ is single linkage, 0 average and -∞ complete. The authors use dissimilarities, so their α is our -α.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import takewhile

import numpy as np
from numpy.typing import NDArray

from mailflock.engine.clustering.merging import Merge, Similarity, batches_after, best_merges


@dataclass(frozen=True, slots=True)
class Tree:
    items: int
    merges: tuple[Merge, ...]
    """Scores never rise along these, as a union's Ψ lies between those of its parts."""


def build_tree(similarity: Similarity, alpha: float) -> Tree:
    return Tree(len(similarity), tuple(_merges(similarity.astype(np.float64), alpha)))


def cut_tree(tree: Tree, threshold: float = 0.0) -> NDArray[np.intp]:
    """Each item's batch, after the merges that score above the threshold."""
    return batches_after(takewhile(lambda merge: merge.score > threshold, tree.merges), tree.items)


def _merges(linkages: NDArray[np.float64], alpha: float) -> Iterator[Merge]:
    if np.isinf(alpha):
        pick = np.maximum if alpha > 0 else np.minimum
        return best_merges(linkages, lambda a, b: pick(linkages[a], linkages[b]))
    log_mass = alpha * linkages
    return best_merges(linkages, lambda a, b: merge_exponentially(linkages, log_mass, a, b))


def merge_exponentially(
    linkages: NDArray[np.float64], log_mass: NDArray[np.float64], kept: int, absorbed: int
) -> NDArray[np.float64]:
    """The union's row of Ψ. Updates `log_mass`, the logarithm of Ψ's denominator, which would overflow."""
    both = [kept, absorbed]
    total = np.logaddexp(log_mass[kept], log_mass[absorbed])
    shares = np.exp(log_mass[both] - total)
    log_mass[kept] = log_mass[:, kept] = total
    # The -∞ that marks a pair as gone would give NaN where its share is 0.
    parts = linkages[both]
    row: NDArray[np.float64] = (shares * np.where(parts > -np.inf, parts, 0)).sum(axis=0)
    return row
