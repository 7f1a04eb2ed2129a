"""The trainers and decoders that are compared on sets of mail, by the names that the page gives them."""

from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import NDArray

from mailflock.engine.clustering.agglomerative import build_tree, cut_tree
from mailflock.engine.clustering.greedy import decode_greedily
from mailflock.engine.clustering.linkage import Linkage
from mailflock.engine.clustering.lp import decode_by_lp
from mailflock.engine.clustering.sequential import decode_sequentially
from mailflock.learning.training.methods import Fit
from mailflock.learning.training.options import ExpLinkLoss
from mailflock.learning.training.progress import unseen
from mailflock.learning.training.solvers import (
    explink,
    pairwise,
    ssvm_cutting_plane,
    ssvm_integrated,
    ssvm_sequential,
)
from mailflock.learning.training.solvers.set_decisions import decisions_of
from mailflock.learning.training.solvers.sets import LabelledSet, Vector

_EXPLINK_STEPS = 600


def _sequential(sets: Sequence[LabelledSet], c: float) -> Fit:
    decisions = [decision for each in sets for decision in decisions_of(each)]
    constraints = ssvm_sequential.constraints_of(decisions, lambda phi: phi, Linkage())
    return Fit(ssvm_sequential.solve(constraints, c, unseen), Linkage())


def _explink(sets: Sequence[LabelledSet], c: float) -> Fit:
    descent = explink.Descent(ExpLinkLoss.MARGIN, _EXPLINK_STEPS, c)
    weights, alpha = explink.solve(sets, np.zeros(sets[0].phi.shape[1]), descent, seed=0)
    return Fit(weights, Linkage(cap=1, alpha=alpha))


TRAINERS: dict[str, Callable[[Sequence[LabelledSet], float], Fit]] = {
    "ssvm-integrated": lambda sets, c: Fit(ssvm_integrated.solve(sets, c), Linkage()),
    "ssvm-cutting-plane": lambda sets, c: Fit(ssvm_cutting_plane.solve(sets, c), Linkage()),
    "ssvm-sequential": _sequential,
    "pairwise": lambda sets, c: Fit(pairwise.solve(sets, c), Linkage()),
    "explink": _explink,
}

DECODERS: dict[str, Callable[[Vector, Linkage], NDArray[np.intp]]] = {
    "LP": lambda similarity, _: decode_by_lp(similarity),
    "greedy": lambda similarity, _: decode_greedily(similarity),
    "sequential": decode_sequentially,
    "agglomerative": lambda similarity, linkage: cut_tree(build_tree(similarity, linkage.alpha)),
}
