import cvxpy
import numpy as np
import pytest

from mailflock.engine.clustering.linkage import Linkage
from mailflock.learning.training.decisions import Decision
from mailflock.learning.training.hidden_layer import logistic_gradients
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


def test_the_hidden_layers_gradients_match_finite_differences():
    chance = np.random.default_rng(0)
    parameters = [chance.normal(size=shape) for shape in ((5, 3), 3, 3, 1)]
    pairs, same = chance.normal(size=(20, 5)), chance.random(20) < 0.5

    def loss():
        weights, biases, outputs, constant = parameters
        scores = np.maximum(pairs @ weights + biases, 0) @ outputs + constant
        return np.logaddexp(0, np.where(same, -scores, scores)).mean()

    for parameter, gradient in zip(parameters, logistic_gradients(parameters, pairs, same), strict=True):
        for at in np.ndindex(parameter.shape):
            before = loss()
            parameter[at] += 1e-7
            assert (loss() - before) / 1e-7 == pytest.approx(gradient[at], abs=1e-5)
            parameter[at] -= 1e-7
