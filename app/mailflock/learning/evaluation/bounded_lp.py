"""LP decoding of sets that are too large for one LP."""

from itertools import islice, takewhile

import numpy as np
from numpy.typing import NDArray
from scipy.sparse.csgraph import connected_components

from mailflock.engine.clustering.lp import decode_by_lp
from mailflock.engine.clustering.merging import Similarity, batches_after, best_merges

# The size of the paper's sets. An LP has cubically many constraints, and a hard one needs many of them.
MAX_LP_ITEMS = 100


def decode_by_bounded_lp(similarity: Similarity) -> tuple[NDArray[np.intp], list[str]]:
    """Returns each item's batch, and a note if the LP did not take every decision."""
    batches, too_large = np.arange(len(similarity)), []
    # Nothing is gained by joining items that no path of positive pairs connects, so this loses nothing.
    _, component_of = connected_components(similarity > 0, directed=False)
    for component in np.flatnonzero(np.bincount(component_of) > 1):
        items = np.flatnonzero(component_of == component)
        # A batch is named after one of its component's items, which keeps components apart.
        batches[items] = items[_decode_component(similarity[np.ix_(items, items)])]
        if len(items) > MAX_LP_ITEMS:
            too_large.append(len(items))
    if not too_large:
        return batches, []
    return batches, [
        f"One LP takes at most {MAX_LP_ITEMS} mails that positive pairs connect. In larger groups"
        f" ({len(too_large)}, the largest of {max(too_large):,} mails) the greedy decoder made the first"
        " merges, and the LP the rest."
    ]


def _decode_component(similarity: Similarity) -> NDArray[np.intp]:
    sums = similarity.astype(np.float64)
    positive = takewhile(lambda merge: merge.score > 0, best_merges(sums, lambda a, b: sums[a] + sums[b]))
    group_of = batches_after(islice(positive, max(0, len(sums) - MAX_LP_ITEMS)), len(sums))
    if group_of.max() >= MAX_LP_ITEMS:  # No two groups are left that gain by merging.
        return group_of
    membership = np.eye(group_of.max() + 1)[group_of]
    between = membership.T @ similarity @ membership
    np.fill_diagonal(between, 0)
    return decode_by_lp(between)[group_of]
