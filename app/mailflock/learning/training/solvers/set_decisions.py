"""A labelled set as Problem 3 sees it: each item in turn, against all the earlier ones."""

from collections.abc import Iterator

import numpy as np

from mailflock.learning.training.decisions import Decision
from mailflock.learning.training.solvers.sets import LabelledSet, square


def decisions_of(labelled: LabelledSet) -> Iterator[Decision]:
    """Yields a set's decisions, with Φ as features. As in the paper, there is no index and no exemplar."""
    place = square(np.arange(len(labelled.phi), dtype=np.float64)).astype(np.intp)
    for j in range(1, len(labelled)):
        earlier = np.flatnonzero(labelled.signs[place[j, :j]])
        if len(earlier):
            names, batch_of = np.unique(labelled.batches[earlier], return_inverse=True)
            own = np.flatnonzero(names == labelled.batches[j])
            true_batch = int(own[0]) if len(own) else None
            yield Decision(labelled.phi[place[j, earlier]], batch_of, np.bincount(batch_of), true_batch)
