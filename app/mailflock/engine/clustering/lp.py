"""Decoding Strategy 1 of Haider, Brefeld and Scheffer: the LP relaxation of Equation 4.

    maximise    Σ z_jk · sim(j, k)
    subject to  z_jk + z_kl - z_jl ≤ 1  and  0 ≤ z ≤ 1

Of the cubically many triangle constraints few bind, so only those found violated are given to the solver.
"""

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import linprog
from scipy.sparse import csr_array
from scipy.sparse.csgraph import connected_components
from scipy.spatial.distance import squareform

from mailflock.engine.clustering.greedy import decode_greedily
from mailflock.engine.clustering.merging import Similarity

_TOLERANCE = 1e-6
# Between the values that fractional solutions favour: thirds and halves.
_ROUNDING_LEVELS = (0.6, 0.4, 0.8, 0.2)


def decode_by_lp(similarity: Similarity) -> NDArray[np.intp]:
    """Rounds z in several ways, and takes the clustering that Equation 4 scores highest."""
    together = relaxed_optimum(similarity)
    roundings = [decode_greedily(together - level) for level in _ROUNDING_LEVELS]
    # Where much of z is ½, it says too little by itself.
    roundings.append(decode_greedily(np.minimum(similarity, similarity * together)))
    return max(roundings, key=lambda batches: np.tril(similarity, -1)[batches[:, None] == batches].sum())


def relaxed_optimum(similarity: Similarity) -> NDArray[np.float64]:
    """The optimal z, as a symmetric matrix."""
    together = np.eye(len(similarity))
    # Nothing is gained by joining items that no path of positive pairs connects.
    _, component_of = connected_components(similarity > 0, directed=False)
    for component in np.flatnonzero(np.bincount(component_of) > 1):
        block = np.ix_(component_of == component, component_of == component)
        together[block] = _connected_optimum(similarity[block].astype(np.float64))
    return together


def _connected_optimum(similarity: NDArray[np.float64]) -> NDArray[np.float64]:
    # The solver's tolerances are absolute.
    similarity = similarity / np.abs(np.tril(similarity, -1)).max()
    gains = squareform(similarity, checks=False)
    # Of equally violated triangles, the one with the strongest two sides is the likeliest to bind.
    preference = squareform(gains) * _TOLERANCE / 10
    z, triangles = (gains > 0).astype(np.float64), np.zeros((0, 3), np.intp)
    while True:
        together: NDArray[np.float64] = squareform(z) + np.eye(len(similarity))
        if not len(violated := violated_triangles(together, _TOLERANCE, preference)):
            return together
        triangles = np.concatenate((triangles, violated))
        # A pair in no constraint keeps the value that its sign gives it.
        pairs, columns = np.unique(triangles, return_inverse=True)
        constraints = triangle_matrix(columns, len(pairs))
        found = linprog(-gains[pairs], constraints, np.ones(len(triangles)), bounds=(0, 1), method="highs")
        if not found.success:
            raise ArithmeticError(f"the LP solver failed: {found.message}")
        z[pairs] = found.x


def violated_triangles(
    together: NDArray[np.float64], tolerance: float, preference: NDArray[np.float64] | float = 0.0
) -> NDArray[np.intp]:
    """For each pair jl, its most violated triangle, as the places of jk, kl and jl in condensed order."""
    size = len(together)
    place = squareform(np.arange(size * (size - 1) // 2))
    strength = together + preference
    found = [np.zeros((0, 3), np.intp)]
    for j in range(1, size):
        ends = np.flatnonzero(together[j, :j] < 1 - tolerance)
        middles = (strength[j] + strength[ends]).argmax(axis=1)
        violated = together[j, middles] + together[middles, ends] - together[j, ends] > 1 + tolerance
        middles, ends = middles[violated], ends[violated]
        found.append(np.stack((place[j, middles], place[middles, ends], place[j, ends]), axis=1))
    return np.concatenate(found)


def triangle_matrix(triangles: NDArray[np.intp], pairs: int) -> csr_array:
    """The paper's A, with a row for each of these triangles."""
    signs, starts = np.tile([1.0, 1.0, -1.0], len(triangles)), np.arange(0, triangles.size + 1, 3)
    return csr_array((signs, triangles.flatten(), starts), shape=(len(triangles), pairs))
