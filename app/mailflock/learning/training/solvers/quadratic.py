"""The quadratic programme that the structural SVMs have in common."""

from typing import Any

import cvxpy
import numpy as np

from mailflock.errors import InputError
from mailflock.learning.training.solvers.sets import Vector


def minimise(weights: Any, slack: Any, c: float, constraints: list[Any]) -> Vector:
    """Returns the w that minimises ½‖w‖² + C·slack. The arguments are cvxpy's expressions."""
    problem = cvxpy.Problem(cvxpy.Minimize(cvxpy.sum_squares(weights) / 2 + c * slack), constraints)
    try:
        problem.solve(solver=cvxpy.CLARABEL)
    except cvxpy.SolverError as error:
        raise InputError(f"the solver failed on these labels: {error}; try a smaller C") from error
    if weights.value is None:
        raise InputError(f"the solver failed on these labels: it ended as {problem.status}; try a smaller C")
    return np.asarray(weights.value)
