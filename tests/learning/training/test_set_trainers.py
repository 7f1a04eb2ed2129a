from itertools import combinations, permutations

import cvxpy
import numpy as np
import pytest

from mailflock.engine.clustering.linkage import Linkage
from mailflock.engine.clustering.lp import relaxed_optimum
from mailflock.learning.training.options import ExpLinkLoss
from mailflock.learning.training.solvers import (
    explink,
    pairwise,
    ssvm_cutting_plane,
    ssvm_integrated,
    ssvm_sequential,
)
from mailflock.learning.training.solvers.set_decisions import decisions_of
from mailflock.learning.training.solvers.sets import LabelledSet, joined_pairs
from planted import noisy_set, partitions, planted_set


def optimum(weights, slack, c, constraints):
    objective = cvxpy.Minimize(cvxpy.sum_squares(weights) / 2 + c * cvxpy.sum(slack))
    cvxpy.Problem(objective, constraints).solve(solver=cvxpy.CLARABEL)
    return weights.value


def noisy_sets(seed, size, doubtful=False):
    chance = np.random.default_rng(seed)
    return [noisy_set(chance, size, doubtful=doubtful) for _ in range(3)]


@pytest.mark.parametrize("seed", range(3))
def test_the_integrated_solver_reaches_the_optimum_of_problem_2_with_every_multiplier(seed):
    sets, pairs = noisy_sets(seed, 8), [set(pair) for pair in combinations(range(8), 2)]
    triangles = np.array(
        [
            [(pair == {j, k}) + (pair == {k, m}) - (pair == {j, m}) for pair in pairs]
            for j, k, m in permutations(range(8), 3)
            if j < m
        ]
    )
    w, slack, constraints = cvxpy.Variable(4), cvxpy.Variable(3), []
    for at, each in enumerate(sets):
        y = joined_pairs(each.batches)
        d, e = each.costs @ y, each.costs * (2 * y - 1)
        lambdas, nu = cvxpy.Variable(len(triangles), nonneg=True), cvxpy.Variable(len(pairs), nonneg=True)
        constraints.append(w @ (y @ each.phi) + slack[at] >= d + cvxpy.sum(nu) + cvxpy.sum(lambdas))  # (10)
        constraints.append(each.phi @ w - e <= triangles.T @ lambdas + nu)  # (11)
    assert ssvm_integrated.solve(sets, 0.5) == pytest.approx(optimum(w, slack, 0.5, constraints), abs=2e-3)


@pytest.mark.parametrize(("seed", "doubtful"), [(0, False), (1, False), (2, True), (3, True)])
def test_problem_2_has_the_optimum_of_cutting_planes_with_lp_decoding(seed, doubtful):
    sets = noisy_sets(seed, 10, doubtful)
    by_planes = ssvm_cutting_plane.solve(sets, 0.3, decode=relaxed_optimum, tolerance=1e-6)
    assert ssvm_integrated.solve(sets, 0.3) == pytest.approx(by_planes, abs=2e-3)


def test_cutting_planes_with_exact_decoding_reach_the_optimum_over_all_clusterings():
    sets, everything = noisy_sets(0, 6), partitions(6)
    matrices = (everything[:, :, None] == everything[:, None]).astype(float)
    z = np.array([joined_pairs(batches) for batches in everything])
    w, slack, constraints = cvxpy.Variable(4), cvxpy.Variable(3), []
    for at, each in enumerate(sets):
        y = joined_pairs(each.batches)
        constraints.append((y - z) @ each.phi @ w + slack[at] >= np.abs(y - z) @ each.costs)

    def brute_force(similarity):
        return matrices[(matrices * similarity).sum(axis=(1, 2)).argmax()]

    ours = ssvm_cutting_plane.solve(sets, 0.5, decode=brute_force, tolerance=1e-6)
    assert ours == pytest.approx(optimum(w, slack, 0.5, constraints), abs=1e-3)


def test_the_pairwise_solver_reaches_the_optimum_of_problem_4():
    sets = noisy_sets(0, 12)
    phi = np.concatenate([each.phi for each in sets])
    v = np.concatenate([2 * joined_pairs(each.batches) - 1 for each in sets])
    w, slack = cvxpy.Variable(4), cvxpy.Variable(len(v), nonneg=True)
    expected = optimum(w, slack, 0.5, [cvxpy.multiply(v, phi @ w) >= 1 - slack])
    assert pairwise.solve(sets, 0.5) == pytest.approx(expected, abs=2e-3)


def sequential(sets, c):
    decisions = [decision for each in sets for decision in decisions_of(each)]
    constraints = ssvm_sequential.constraints_of(decisions, lambda rows: rows, Linkage())
    return ssvm_sequential.solve(constraints, c, lambda: None)


def by_explink(form):
    def solve(sets, c):
        return explink.solve(sets, np.ones(sets[0].phi.shape[1]), explink.Descent(form, 300, c), seed=0)[0]

    return solve


TRAINERS = {
    "sequential": sequential,
    "integrated": ssvm_integrated.solve,
    "cutting-plane": ssvm_cutting_plane.solve,
    "pairwise": pairwise.solve,
    "explink-margin": by_explink(ExpLinkLoss.MARGIN),
    "explink-slides": by_explink(ExpLinkLoss.SLIDES),
}


@pytest.mark.parametrize("name", TRAINERS)
def test_a_trainer_recovers_planted_weights(name):
    chance, planted = np.random.default_rng(0), np.array([2, -1, 0, 0.5, 0, -1])
    found = TRAINERS[name]([planted_set(chance, 15, planted) for _ in range(30)], 1.0)
    # The slides' loss fixes no threshold.
    compared = slice(-1) if name == "explink-slides" else slice(None)
    found, planted = found[compared], planted[compared]
    assert found @ planted / np.linalg.norm(found) / np.linalg.norm(planted) > 0.98


@pytest.mark.parametrize("name", TRAINERS)
def test_a_trainer_learns_nothing_from_pairs_of_one_family_but_different_batches(name):
    sets, changed = noisy_sets(1, 10, doubtful=True), []
    for each in sets:
        doubtful = joined_pairs(each.families) > joined_pairs(each.batches)
        changed.append(LabelledSet(each.phi + 9 * doubtful[:, None], each.batches, each.families))
    assert any((a.phi != b.phi).any() for a, b in zip(sets, changed, strict=True))
    assert TRAINERS[name](changed, 0.5) == pytest.approx(TRAINERS[name](sets, 0.5), abs=1e-6)
