"""Algorithm 1 of Haider, Brefeld and Scheffer: the reference that the indexed decoder is held to."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mailflock.engine.clustering.linkage import Linkage


def decode_sequentially(rows: Iterable[NDArray[np.floating[Any]]], linkage: Linkage) -> NDArray[np.intp]:
    """Each item's batch, numbered in order of opening.

    Row j starts with item j's similarities to items 0 to j - 1, so a square matrix will do.
    """
    batch_of = np.zeros(0, np.intp)
    for row in rows:
        members = np.bincount(batch_of)
        choice = linkage.best(row[: len(batch_of)], batch_of, members) if len(batch_of) else None
        batch_of = np.append(batch_of, choice.batch if choice and choice.score > 0 else len(members))
    return batch_of
