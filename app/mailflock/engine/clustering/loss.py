"""The losses of Haider, Brefeld and Scheffer: the Rand loss (Section 3) and Δ_N (Equation 15).

Where families are given, pairs of one family but different batches are not scored.
"""

from collections import Counter
from collections.abc import Collection, Hashable

import numpy as np
from numpy.typing import NDArray

Labels = Collection[Hashable]


def normalised_loss(true_batch: int | None, chosen_batch: int | None) -> int:
    """Δ_N for a mail j put in `chosen_batch` when all other mails are right. None is a batch of its own.

    Each mail k wrongly parted from j or joined with it costs 1 / (the size of k's batch without j).
    The mails of a batch are parted or joined all together, so their costs add up to exactly 1.
    """
    if true_batch == chosen_batch:
        return 0
    return (true_batch is not None) + (chosen_batch is not None)


def rand_loss(true: Labels, found: Labels, families: Labels | None = None) -> float:
    """Δ_Rand: the share of the scored pairs that are wrongly joined or wrongly parted."""
    parted, joined = _wrong_pairs(true, found, families)
    doubtful = _alike(true if families is None else families) - _alike(true)
    scored = len(true) * (len(true) - 1) - doubtful.sum()
    return float((parted.sum() + joined.sum()) / max(1, scored))


def normalised_set_loss(true: Labels, found: Labels, families: Labels | None = None) -> float:
    """The mean of Δ_N over all mails j: a wrong pair jk costs 1 / (the size of k's batch without j)."""
    parted, joined = _wrong_pairs(true, found, families)
    sizes = _alike(true)
    return float((parted / np.maximum(sizes - 1, 1) + joined / sizes).sum() / max(1, len(true)))


def normalised_pair_costs(batches: NDArray[np.intp]) -> NDArray[np.float64]:
    """What each pair adds to the sum of Δ_N over all mails, if it is wrong. Δ_N is linear in these."""
    one_way = 1 / np.maximum(_alike(batches) - (batches[:, None] == batches), 1)
    costs: NDArray[np.float64] = one_way + one_way.T
    return costs


def _wrong_pairs(
    true: Labels, found: Labels, families: Labels | None
) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """For each mail, how many others are wrongly parted from it, and how many wrongly joined with it."""
    parted = _alike(true) - _alike(true, found)
    return parted, _alike(found) - _alike(true if families is None else families, found)


def _alike(*labellings: Labels) -> NDArray[np.intp]:
    """For each mail, how many have all the same labels, itself included."""
    keys = list(zip(*labellings, strict=True))
    counts = Counter(keys)
    return np.array([counts[key] for key in keys], np.intp)
