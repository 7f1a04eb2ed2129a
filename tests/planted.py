"""Small clustering problems whose answers are known."""

import numpy as np

from mailflock.learning.training.solvers.sets import LabelledSet, joined_pairs


def partitions(size):
    """Every clustering of that many items, with batches numbered in order of first appearance."""
    found = [[]]
    for _ in range(size):
        found = [[*each, batch] for each in found for batch in range(max(each, default=-1) + 2)]
    return np.array(found)


def noisy_similarity(seed, batches, noise):
    upper = np.triu(np.random.default_rng(seed).normal(0, noise, (len(batches), len(batches))), 1)
    return upper + upper.T + np.where(np.equal.outer(batches, batches), 1, -1)


def noisy_set(chance, size, noise=1.0, doubtful=False):
    """Three features that lean towards the truth, and a constant."""
    batches = chance.integers(max(2, size // 2), size=size)
    truth = joined_pairs(batches)
    features = chance.normal(0, noise, (len(truth), 3)) + truth[:, None]
    families = np.maximum(batches, 1) if doubtful else batches
    return LabelledSet(np.column_stack((features, np.ones(len(truth)))), batches, families)


def planted_set(chance, size, weights):
    """Round Gaussian features, drawn again until w·Φ has the sign of the pair's label."""
    batches = chance.integers(size, size=size)
    same = joined_pairs(batches) > 0
    pool = np.column_stack((chance.normal(size=(20 * len(same), len(weights) - 1)), np.ones(20 * len(same))))
    scores = pool @ weights
    phi = np.empty((len(same), len(weights)))
    phi[same], phi[~same] = pool[scores > 0.1][: same.sum()], pool[scores < -0.1][: (~same).sum()]
    return LabelledSet(phi, batches, batches)
