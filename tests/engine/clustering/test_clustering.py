from itertools import product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mailflock.engine.clustering.accuracy import Truth, accuracy
from mailflock.engine.clustering.linkage import Linkage
from mailflock.engine.clustering.loss import normalised_loss
from mailflock.engine.clustering.sequential import decode_sequentially


@given(st.integers(0, 10**6), st.integers(1, 25))
def test_the_reference_decoder_is_algorithm_1(seed, size):
    similarity = np.random.default_rng(seed).normal(-0.3, 1, (size, size))
    batches = []
    for j in range(size):
        best = max(batches, key=lambda batch: similarity[j, batch].sum(), default=None)
        if best and similarity[j, best].sum() > 0:
            best.append(j)
        else:
            batches.append([j])
    decoded = decode_sequentially(similarity, Linkage())
    assert [np.flatnonzero(decoded == at).tolist() for at in range(decoded.max() + 1)] == batches


@pytest.mark.parametrize(("cap", "winner"), [(None, 0), (32, 1)])
def test_the_cap_keeps_a_giant_batch_from_outbidding_a_perfect_match(cap, winner):
    assert Linkage(cap).best(np.array([0.01, 2]), np.array([0, 1]), np.array([10_000, 1])).batch == winner


def test_without_a_positive_batch_the_nearest_miss_is_reported():
    assert Linkage().best(np.array([-2, -0.5]), np.array([0, 1]), np.array([1, 50])) == (1, -0.5)


@pytest.mark.parametrize(("true", "chosen"), list(product([None, 0, 1, 2], repeat=2)))
def test_the_loss_is_equation_15(true, chosen):
    others = [0, 1, 1, 1, 2, 2]
    literal = sum(abs((k == true) - (k == chosen)) / others.count(k) for k in others)
    assert normalised_loss(true, chosen) == pytest.approx(literal)


def test_accuracy_of_a_worked_example():
    truths = [
        *[Truth("a", "A", False)] * 3,
        Truth("b", "A", False),
        Truth("c", "C", True),
        Truth("d", "D", True),
    ]
    found = accuracy(truths, [1, 1, 2, 1, 2, 3])
    precision, recall = (4 + 1 / 2 + 1 / 2) / 6, (2 / 3 + 2 / 3 + 1 / 3 + 3) / 6
    assert found.b3_f1 == pytest.approx(2 * precision * recall / (precision + recall))
    assert (found.caught, found.personal_joined) == (1 / 2, 1 / 2)
