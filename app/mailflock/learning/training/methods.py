"""Each method of fitting w and the linkage, behind one signature. Φ is the same for all."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import islice

import numpy as np

from mailflock.engine.clustering.linkage import Linkage
from mailflock.engine.model import FeatureMap
from mailflock.learning.labelled.streams import LabelledStream
from mailflock.learning.training.decisions import Decision
from mailflock.learning.training.options import ExpLinkLoss, Method, Options
from mailflock.learning.training.progress import Advance, Progress, quietly
from mailflock.learning.training.sampling import hard_sets, pilot_weights
from mailflock.learning.training.solvers import (
    explink,
    pairwise,
    ssvm_cutting_plane,
    ssvm_integrated,
    ssvm_sequential,
)
from mailflock.learning.training.solvers.sets import LabelledSet, Vector
from mailflock.learning.training.threshold import best_threshold

# The linkage of the SVMs, which train for a sum. Chosen by cross-validation.
SUM_LINKAGE = Linkage(cap=32)
# A reworded copy may be near to only one exemplar. An α of 2 to 8 cross-validates better than 0.
_NEAREST_LINKAGE = Linkage(cap=32, alpha=4.0, least_share=0.5)
# Half the log of the odds is about the scale of the SVMs' scores, so `margin` and `strictness` suit both.
_TREE_WEIGHT = 0.5
_BOOSTED_LINKAGE = Linkage(cap=32, alpha=8.0, least_share=0.5)
_EXPLINK_EPOCHS = 10
_EXPLINK_LEAST_STEPS = 500
_EXPLINK_RATE = 0.01

Facts = dict[str, str | int | float]


@dataclass(frozen=True, slots=True)
class Examples:
    streams: Sequence[LabelledStream]
    decisions: Sequence[Decision]
    """Those of all the streams."""
    feature_map: FeatureMap


@dataclass(frozen=True, slots=True)
class Fit:
    weights: Vector
    linkage: Linkage
    facts: Facts = field(default_factory=dict)
    """For the model file."""


def fit(examples: Examples, options: Options, progress: Progress = quietly) -> Fit:
    return _TRAINERS[options.method](examples, options, progress)


def _boosted(examples: Examples, *_: object) -> Fit:
    """Returns the same weight for every tree, as boosting has weighed them already."""
    features, trees = examples.feature_map.features, examples.feature_map.trees
    return Fit(np.array([0.0] * len(features) + [_TREE_WEIGHT] * len(trees) + [0.0]), _BOOSTED_LINKAGE)


def _sequential(examples: Examples, options: Options, progress: Progress) -> Fit:
    c, advance = options.c_for(sum(map(len, examples.streams))), progress("Solving", None)
    constraints = partial(ssvm_sequential.constraints_of, examples.decisions, examples.feature_map.phi)
    # First for the paper's sum, and then again with the exemplars weighted as that w weighs them.
    summed = ssvm_sequential.solve(constraints(SUM_LINKAGE), c, advance)
    weights = ssvm_sequential.solve(constraints(_NEAREST_LINKAGE, summed), c, advance)
    return Fit(weights, _NEAREST_LINKAGE, {"c": c})


def _svm_on_sets(
    solve: Callable[[Sequence[LabelledSet], float, Advance], Vector],
    examples: Examples,
    options: Options,
    progress: Progress,
) -> Fit:
    sets, _ = _drawn(examples, options, progress)
    c = options.c_for(sum(map(len, sets)))
    weights = solve(sets, c, progress("Solving", None))
    return Fit(weights, SUM_LINKAGE, {"c": c, "sets": len(sets), "set_size": options.set_size})


def _explink(examples: Examples, options: Options, progress: Progress) -> Fit:
    sets, pilot = _drawn(examples, options, progress)
    c, steps = options.c_for(sum(map(len, sets))), max(_EXPLINK_LEAST_STEPS, _EXPLINK_EPOCHS * len(sets))
    descent = explink.Descent(options.explink_loss, steps, c, rate=_EXPLINK_RATE)
    weights, alpha = explink.solve(sets, pilot, descent, options.seed, progress("Descending", steps))
    linkage = Linkage(cap=1, alpha=alpha)
    facts: Facts = {"loss": descent.form.value, "sets": len(sets), "set_size": options.set_size}
    if descent.form is ExpLinkLoss.MARGIN:
        return Fit(weights, linkage, facts | {"c": c})
    phi, rounded = examples.feature_map.phi, weights.astype(np.float32)
    # A shift of all scores shifts Ψ by as much, so the constant can take up the threshold.
    weights[-1] -= best_threshold(examples.decisions, lambda named: phi(named) @ rounded, linkage)
    return Fit(weights, linkage, facts)


def _drawn(examples: Examples, options: Options, progress: Progress) -> tuple[list[LabelledSet], Vector]:
    """Returns the sets to train on, and the rough w that chose them."""
    counts = options.sets_from([len(stream) for stream in examples.streams])
    advance = progress("Drawing sets", sum(counts))
    pilot = pilot_weights(examples.decisions, examples.feature_map, options.seed)
    chance, sets = np.random.default_rng(options.seed), []
    for stream, count in zip(examples.streams, counts, strict=True):
        for each in islice(hard_sets(stream, options.set_size, examples.feature_map, pilot, chance), count):
            sets.append(each)
            advance()
    return sets, pilot


_TRAINERS: dict[Method, Callable[[Examples, Options, Progress], Fit]] = {
    Method.BOOSTED: _boosted,
    Method.SSVM_SEQUENTIAL: _sequential,
    Method.SSVM_INTEGRATED: partial(_svm_on_sets, ssvm_integrated.solve),
    Method.SSVM_CUTTING_PLANE: partial(_svm_on_sets, ssvm_cutting_plane.solve),
    Method.PAIRWISE: partial(_svm_on_sets, pairwise.solve),
    Method.EXPLINK: _explink,
}
