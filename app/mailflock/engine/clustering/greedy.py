"""The greedy decoder of Finley and Joachims (ICML 2005), for Equation 4 of Haider, Brefeld and Scheffer."""

from itertools import takewhile

import numpy as np
from numpy.typing import NDArray

from mailflock.engine.clustering.merging import Similarity, batches_after, best_merges


def decode_greedily(similarity: Similarity) -> NDArray[np.intp]:
    """Merges the two batches with the largest summed similarity, for as long as that is positive."""
    sums = similarity.astype(np.float64)
    merges = best_merges(sums, lambda a, b: sums[a] + sums[b])
    return batches_after(takewhile(lambda merge: merge.score > 0, merges), len(sums))
