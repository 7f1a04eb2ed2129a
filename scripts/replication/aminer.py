"""Dendrogram purity on the AMiner author blocks, for each way of training and each linkage."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from mailflock.engine.clustering.agglomerative import build_tree
from mailflock.engine.clustering.purity import dendrogram_purity
from mailflock.errors import InputError
from mailflock.learning.training.options import ExpLinkLoss
from mailflock.learning.training.solvers import explink
from mailflock.learning.training.solvers.adam import Adam, shuffled_epochs
from mailflock.learning.training.solvers.explink_loss import MARGIN
from mailflock.learning.training.solvers.sets import LabelledSet, Vector
from replication.results import Results

ALL_PAIRS = "all pairs"
TRAININGS = (ALL_PAIRS, *(f"ExpLink, {form}" for form in ExpLinkLoss))
EXPONENTIAL = "exponential"
_FIXED_ALPHAS = {"single": np.inf, "average": 0.0, "complete": -np.inf}
LINKAGES = (*_FIXED_ALPHAS, EXPONENTIAL)

_EPOCHS = 5
_RATE = 0.05
# Ten times the authors' rate, as there are few epochs.
_ALPHA_RATE = 0.05
_ALPHAS_TRIED = (-1, -0.3, 0, 0.3, 1, 3)


def read_blocks(corpus: Path) -> list[LabelledSet]:
    files = [np.load(file) for file in sorted((corpus / "aminer").glob("*.npz"))]
    if not files:
        raise InputError(f"{corpus} has no aminer/*.npz")
    return [
        LabelledSet(
            np.column_stack((each["pairs"], np.ones(len(each["pairs"])))), each["labels"], each["labels"]
        )
        for each in files
    ]


def run(blocks: Sequence[LabelledSet], seed: int, results: Results) -> None:
    order = np.random.default_rng(seed).permutation(len(blocks))
    parts = np.split(order, [round(0.6 * len(blocks)), round(0.7 * len(blocks))])
    # The features are mostly 0, and their weights would take many more steps to grow without this.
    scale = np.sqrt((np.concatenate([blocks[at].phi for at in parts[0]]) ** 2).mean(axis=0))
    training, held_out, test = (
        [LabelledSet(blocks[at].phi / scale, blocks[at].batches, blocks[at].families) for at in part]
        for part in parts
    )
    steps, start = _EPOCHS * len(training), np.full(len(scale), 0.1)

    by_pairs = _train_on_all_pairs(training, start, steps, seed)
    models = [(by_pairs, max(_ALPHAS_TRIED, key=lambda alpha: _purity(held_out, by_pairs, alpha)))]
    for form in ExpLinkLoss:
        descent = explink.Descent(form, steps, np.inf, flat=False, rate=_RATE, alpha_rate=_ALPHA_RATE)
        # The slides' loss keeps the length of w, so it needs a start of the right length.
        models.append(
            explink.solve(training, start if form is ExpLinkLoss.MARGIN else 10 * start, descent, seed)
        )
    for name, (weights, learned) in zip(TRAININGS, models, strict=True):
        results.add(("alpha", name), learned)
        for linkage, alpha in (_FIXED_ALPHAS | {EXPONENTIAL: learned}).items():
            results.add(("purity", name, linkage), 100 * _purity(test, weights, alpha))


def _train_on_all_pairs(blocks: Sequence[LabelledSet], start: Vector, steps: int, seed: int) -> Vector:
    """Trains with a hinge on each pair, and ExpLink's margin, optimiser and steps. Only the loss differs."""
    weights, adam = start.copy(), Adam(np.full(len(start), _RATE), steps)
    for at in shuffled_epochs(len(blocks), steps, seed):
        signs = blocks[at].signs
        weights += adam.step(-(signs * (signs * blocks[at].scores(weights) < MARGIN)) @ blocks[at].phi)
    return weights


def _purity(blocks: Sequence[LabelledSet], weights: Vector, alpha: float) -> float:
    trees = [build_tree(each.similarity(weights), alpha) for each in blocks]
    return float(
        np.mean([dendrogram_purity(tree, each.batches) for tree, each in zip(trees, blocks, strict=True)])
    )
