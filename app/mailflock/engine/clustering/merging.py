"""Merging the closest two clusters, again and again: the loop that the bottom-up decoders share."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

Similarity = NDArray[np.floating[Any]]
"""Square and symmetric. Positive means join, and the diagonal is ignored."""


class Merge(NamedTuple):
    """A cluster goes by its first item."""

    kept: int
    absorbed: int
    score: float


def best_merges(table: NDArray[np.float64], merged: Callable[[int, int], Similarity]) -> Iterator[Merge]:
    """Best first, until only pairs at -∞ are left.

    `table` scores each pair of clusters, and is brought up to date after each merge is yielded:
    `merged(a, b)` gives the row of the union of a and b.
    """
    if len(table) < 2:
        return
    np.fill_diagonal(table, -np.inf)
    gone = np.zeros(len(table), np.bool_)
    # Invariant: no pair scores more than the bounds of both its rows. A bound is tightened only
    # when it comes out on top, which saves searching the whole table for each merge.
    bounds = table.max(axis=1)
    while bounds[row := int(bounds.argmax())] > -np.inf:
        column = int(table[row].argmax())
        score = float(table[row, column])
        if score < bounds[row]:
            bounds[row] = score
            continue
        kept, absorbed = sorted((row, column))
        yield Merge(kept, absorbed, score)
        gone[absorbed] = True
        table[kept] = table[:, kept] = np.where(gone, -np.inf, merged(kept, absorbed))
        table[:, absorbed] = table[kept, kept] = bounds[absorbed] = -np.inf
        bounds[kept] = table[kept].max()


def batches_after(merges: Iterable[Merge], items: int) -> NDArray[np.intp]:
    """Each item's batch, numbered in order of first appearance."""
    first = np.arange(items)
    for kept, absorbed, _ in merges:
        first[absorbed] = kept
    for item in range(items):
        first[item] = first[first[item]]
    return np.unique(first, return_inverse=True)[1]
