import cvxpy
import lightgbm
import numpy as np
import pytest

from mailflock.engine.clustering.linkage import Linkage
from mailflock.engine.features import FEATURES
from mailflock.engine.model import FeatureMap
from mailflock.learning.training.boosting import Boosting, boosted_trees
from mailflock.learning.training.decisions import Decision
from mailflock.learning.training.solvers.ssvm_sequential import constraints_of, solve


def test_the_solver_reaches_the_optimum_of_problem_3_as_the_paper_writes_it():
    chance, size, c = np.random.default_rng(0), 14, 0.5
    batch = np.array([0, 1, 0, 2, 1, 0, 3, 2, 0, 4, 1, 1, 5, 2])
    truth = (batch[:, None] == batch).astype(float)
    phi = chance.normal(size=(size, size, 4)) + truth[:, :, None] - 0.5

    # The whole problem: Ψ sums over all pairs, and each choice is a whole adjacency matrix.
    w, slack, constraints = cvxpy.Variable(4), cvxpy.Variable(size, nonneg=True), []
    for j in range(1, size):
        for choice in {*batch[:j], -1}:
            wrong = truth.copy()
            wrong[j, :j] = batch[:j] == choice
            loss = sum(abs(truth[j, k] - wrong[j, k]) / truth[k, :j].sum() for k in range(j))
            psi_true, psi_wrong = (np.einsum("jk,jkf->f", np.tril(y, -1), phi) for y in (truth, wrong))
            constraints.append(w @ psi_true + slack[j] >= w @ psi_wrong + loss)
    cvxpy.Problem(cvxpy.Minimize(cvxpy.sum_squares(w) / 2 + c * cvxpy.sum(slack)), constraints).solve()

    decisions = [
        Decision(phi[j, :j], batch[:j], np.bincount(batch[:j]), batch[j] if batch[j] in batch[:j] else None)
        for j in range(1, size)
    ]
    ours = solve(constraints_of(decisions, lambda rows: rows, Linkage()), c, lambda: None)
    assert ours == pytest.approx(w.value, abs=1e-3)


def test_the_kernel_scores_the_trees_as_lightgbm_does(monkeypatch):
    chance, boosters, train = np.random.default_rng(0), [], lightgbm.train
    monkeypatch.setattr(lightgbm, "train", lambda *a, **k: boosters.append(train(*a, **k)) or boosters[0])
    rows = (chance.integers(0, 40, (3000, len(FEATURES))) / 40).astype(np.float32)
    is_same = (rows[:, 0] > 0.5) ^ (rows[:, 1] > 0.7)
    one = np.zeros(1, np.intp)
    decisions = [
        Decision(row[None], one, one + 1, 0 if same else None)
        for row, same in zip(rows, is_same, strict=True)
    ]
    trees = boosted_trees([decisions], [1], 0, Boosting(trees=30))
    phi = FeatureMap((), np.zeros(0, np.float32), trees).phi(rows)
    assert phi[:, :-1].sum(axis=1) == pytest.approx(boosters[0].predict(rows, raw_score=True), abs=0.005)
    assert ((phi[:, :-1].sum(axis=1) > 0) == is_same).mean() > 0.9
