from itertools import permutations

import numpy as np
import pytest

from mailflock.engine.clustering.loss import normalised_pair_costs, normalised_set_loss, rand_loss


@pytest.mark.parametrize("seed", range(10))
@pytest.mark.parametrize("with_families", [False, True])
def test_the_losses_are_the_papers_sums_over_pairs(seed, with_families):
    true, found = np.random.default_rng(seed).integers(7, size=(2, 15))
    families = true // 2 if with_families else None
    scored = [
        (j, k)
        for j, k in permutations(range(15), 2)
        if not (with_families and families[j] == families[k] and true[j] != true[k])
    ]
    wrong = [(j, k) for j, k in scored if (true[j] == true[k]) != (found[j] == found[k])]
    equation_15 = sum(1 / (np.delete(true, j) == true[k]).sum() for j, k in wrong)
    assert rand_loss(true, found, families) == pytest.approx(len(wrong) / len(scored))
    assert normalised_set_loss(true, found, families) == pytest.approx(equation_15 / 15)
    costs = normalised_pair_costs(true)
    assert sum(costs[j, k] for j, k in wrong if j < k) == pytest.approx(equation_15)


@pytest.mark.parametrize("loss", [rand_loss, normalised_set_loss])
@pytest.mark.parametrize(("true", "found"), [("", ""), ("a", "x"), ("aab", "yyx")])
def test_a_right_clustering_costs_nothing_whatever_its_names(loss, true, found):
    assert loss(true, found) == 0
