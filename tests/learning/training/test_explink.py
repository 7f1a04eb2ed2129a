from itertools import combinations

import numpy as np
import pytest
from scipy.special import softmax

from mailflock.engine.clustering.linkage import Linkage
from mailflock.learning.training.decisions import Decision
from mailflock.learning.training.options import ExpLinkLoss
from mailflock.learning.training.solvers import explink
from mailflock.learning.training.solvers.explink_loss import MARGIN, explink_loss
from mailflock.learning.training.solvers.sets import LabelledSet, condensed
from mailflock.learning.training.threshold import best_threshold
from planted import noisy_set

FORMS = [(ExpLinkLoss.SLIDES, False), (ExpLinkLoss.MARGIN, False), (ExpLinkLoss.MARGIN, True)]


def loss_as_written(labelled, weights, alpha, form, flat):
    similarity, total = labelled.similarity(weights), 0
    clusters = [(item,) for item in range(len(labelled))]
    while True:
        across = {(a, b): similarity[np.ix_(a, b)].ravel() for a, b in combinations(clusters, 2)}
        psi = {pair: softmax(alpha * scores) @ scores for pair, scores in across.items()}
        pure = [(a, b) for a, b in psi if labelled.batches[a[0]] == labelled.batches[b[0]]]
        impure = [(a, b) for a, b in psi if labelled.families[a[0]] != labelled.families[b[0]]]
        if not pure:
            rivals = [max(psi[pair] for pair in impure if each in pair) for each in clusters]
            return total + flat * sum(max(0, MARGIN + rival) for rival in rivals)
        best = max(pure, key=psi.get)
        if form is ExpLinkLoss.SLIDES:
            total += sum(max(0, psi[pair] - psi[best]) for pair in impure)
        else:
            beating = [pair for pair in impure if psi[pair] > psi[best] and set(pair) & set(best)]
            total += max(0, MARGIN - psi[best]) + sum(max(0, MARGIN + psi[pair]) for pair in beating)
        clusters = [each for each in clusters if each not in best] + [best[0] + best[1]]


@pytest.mark.parametrize(("form", "flat"), FORMS)
@pytest.mark.parametrize(("seed", "alpha"), [(0, -1.5), (1, 0), (2, 0.7), (3, 4)])
def test_the_loss_is_algorithm_1s_and_its_gradients_match_finite_differences(form, flat, seed, alpha):
    labelled = noisy_set(np.random.default_rng(seed), 14, doubtful=True)
    point = np.array([1, 0.6, -0.4, -1, alpha])

    def value(at):
        return loss_as_written(labelled, at[:-1], at[-1], form, flat)

    loss = explink_loss(labelled, point[:-1], alpha, form, flat)
    assert loss.value == pytest.approx(value(point))
    slopes = [(value(point + step) - value(point - step)) / 2e-6 for step in np.eye(5) * 1e-6]
    assert [*loss.by_weights, loss.by_alpha] == pytest.approx(slopes, abs=1e-5)
    assert loss.by_alpha != 0


def sets_where(shape):
    chance, batches = np.random.default_rng(0), np.arange(18) // 6
    same, gap = batches[:, None] == batches, np.abs(np.arange(18)[:, None] - np.arange(18))
    alike = {"chains": same & (gap == 1), "bridged cliques": same | (gap == 7)}[shape]
    for _ in range(5):
        feature = condensed(alike) + chance.normal(0, 0.1, 153)
        yield LabelledSet(np.column_stack((feature, np.ones(153))), batches, batches)


@pytest.mark.parametrize(("shape", "sign"), [("chains", 1), ("bridged cliques", -1)])
def test_alpha_moves_towards_the_linkage_that_suits_the_batches(shape, sign):
    descent = explink.Descent(ExpLinkLoss.MARGIN, steps=200, c=0.1, alpha_rate=0.02)
    _, alpha = explink.solve(list(sets_where(shape)), np.zeros(2), descent, seed=0)
    assert sign * alpha > 0.1


@pytest.mark.parametrize(
    ("joins", "strangers", "expected"),
    [([5, 7], [1, 3], 4), ([2, 6, 7, 8], [1, 3, 4], 5), ([3, 3], [3, 1], 2), ([], [1], 1.5), ([1], [], 0.5)],
)
def test_the_threshold_makes_the_fewest_wrong_decisions(joins, strangers, expected):
    decisions = [
        Decision(np.array([[score]], np.float32), np.array([0]), np.array([1]), true_batch)
        for scores, true_batch in ((joins, 0), (strangers, None))
        for score in scores
    ]
    assert best_threshold(decisions, lambda rows: rows[:, 0], Linkage(cap=1)) == expected
