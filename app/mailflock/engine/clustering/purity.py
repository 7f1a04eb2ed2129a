"""Dendrogram purity: how well a whole tree agrees with labels, wherever it is cut."""

from collections import Counter
from collections.abc import Collection, Hashable

from mailflock.engine.clustering.agglomerative import Tree


def dendrogram_purity(tree: Tree, batches: Collection[Hashable]) -> float:
    """Over all pairs of one batch, that batch's mean share of the smallest subtree that holds both.

    It is 1 if there are no such pairs.
    """
    if len(batches) != tree.items:
        raise ValueError(f"{len(batches)} labels for a tree of {tree.items} items")
    leaves = [Counter([batch]) for batch in batches]
    sizes = [1] * tree.items
    total, pairs = 0.0, 0
    for kept, absorbed, _ in tree.merges:
        sizes[kept] += sizes[absorbed]
        fewer, more = sorted((leaves[kept], leaves[absorbed]), key=len)
        for batch, count in fewer.items():
            meeting = count * more[batch]
            more[batch] += count
            total += meeting * more[batch] / sizes[kept]
            pairs += meeting
        leaves[kept] = more
    return total / pairs if pairs else 1.0
