"""Optimization Problem 4 of Haider, Brefeld and Scheffer: a binary SVM on pairs.

    minimise    ½‖w‖² + C Σ ξ_jk
    subject to  v_jk · w·Φ(j, k) ≥ 1 - ξ_jk    for each pair, with v = +1 within a batch and else -1

The paper's b is the weight of Φ's constant, so here it is regularised with the rest.
"""

from collections.abc import Sequence

import numpy as np

from mailflock.learning.training.progress import Advance, unseen
from mailflock.learning.training.solvers import ssvm_sequential
from mailflock.learning.training.solvers.sets import LabelledSet, Vector


def solve(sets: Sequence[LabelledSet], c: float, advance: Advance = unseen) -> Vector:
    rows = np.concatenate([(each.signs[:, None] * each.phi)[each.signs != 0] for each in sets])
    # It has the form of Problem 3, with a slack for each pair in place of each mail.
    constraints = ssvm_sequential.Constraints(rows, np.ones(len(rows)), np.arange(len(rows)))
    return ssvm_sequential.solve(constraints, c, advance)
