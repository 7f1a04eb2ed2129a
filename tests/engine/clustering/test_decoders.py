from itertools import combinations, permutations

import numpy as np
import pytest
from scipy.optimize import linprog

from made_up import partition
from mailflock.engine.clustering.agglomerative import build_tree, cut_tree
from mailflock.engine.clustering.greedy import decode_greedily
from mailflock.engine.clustering.lp import decode_by_lp, relaxed_optimum
from planted import noisy_similarity, partitions

DECODERS = [decode_greedily, decode_by_lp, lambda similarity: cut_tree(build_tree(similarity, 0))]


def objective(similarity, batches):
    return (np.tril(similarity, -1) * (batches[..., :, None] == batches[..., None, :])).sum(axis=(-1, -2))


def test_the_lp_bounds_brute_force_and_equals_it_whenever_it_is_whole():
    everything, whole = partitions(8), 0
    for seed in range(60):
        similarity = noisy_similarity(seed, [0, 0, 0, 1, 1, 2, 2, 3], 2)
        best = objective(similarity, everything).max()
        together = relaxed_optimum(similarity)
        assert (np.tril(similarity, -1) * together).sum() >= best - 1e-6
        found = objective(similarity, decode_by_lp(similarity))
        if np.allclose(together, together.round()):
            whole += 1
            assert found == pytest.approx(best)
        assert found >= 0.85 * best
    assert 30 < whole < 60, "both whole and fractional solutions should have come up"


@pytest.mark.parametrize("seed", range(8))
def test_adding_triangles_lazily_reaches_the_optimum_with_all_of_them(seed):
    similarity = noisy_similarity(seed, np.arange(12) % 4, 2.5)
    pairs = [frozenset(pair) for pair in combinations(range(12), 2)]
    rows = [
        [(pair == {j, k}) + (pair == {k, m}) - (pair == {j, m}) for pair in pairs]
        for j, k, m in permutations(range(12), 3)
    ]
    full = linprog([-similarity[*pair] for pair in pairs], rows, np.ones(len(rows)), bounds=(0, 1))
    together = relaxed_optimum(similarity)
    assert (np.tril(similarity, -1) * together).sum() == pytest.approx(-full.fun)
    assert (rows @ np.array([together[*pair] for pair in pairs])).max() <= 1 + 1e-6


def test_a_fractional_solution_is_rounded_to_a_best_clustering():
    star = np.full((4, 4), -5.0)
    star[0] = star[:, 0] = [0, 1, 1.2, 1.1]
    assert relaxed_optimum(star)[0, 1:] == pytest.approx(0.5)
    assert decode_by_lp(star).tolist() == [0, 1, 0, 2]


@pytest.mark.parametrize("seed", range(20))
def test_the_greedy_decoder_merges_as_a_search_of_all_pairs_of_batches_does(seed):
    similarity = noisy_similarity(seed, np.arange(16) % 3, 2)
    batches = np.arange(16)
    while sums := {
        (a, b): total
        for a, b in combinations(set(batches), 2)
        if (total := similarity[batches == a][:, batches == b].sum()) > 0
    }:
        a, b = max(sums, key=sums.get)
        batches[batches == b] = a
    assert decode_greedily(similarity).tolist() == partition(batches)


@pytest.mark.parametrize("decode", DECODERS)
def test_a_decoder_finds_what_brute_force_finds_when_the_noise_is_mild(decode):
    everything = partitions(8)
    for seed in range(20):
        similarity = noisy_similarity(seed, [0, 1, 0, 2, 1, 0, 3, 1], 0.5)
        assert decode(similarity).tolist() == everything[objective(similarity, everything).argmax()].tolist()


@pytest.mark.parametrize("decode", DECODERS)
def test_a_decoder_recovers_a_hundred_items_despite_wrong_pairs_and_leaves_its_input_alone(decode):
    truth = np.arange(100) % 5
    similarity = noisy_similarity(0, truth, 0.6).astype(np.float32)
    before = similarity.copy()
    assert ((similarity > 0) != (truth[:, None] == truth)).sum() > 300
    assert decode(similarity).tolist() == truth.tolist()
    assert (similarity == before).all()


@pytest.mark.parametrize("decode", DECODERS)
@pytest.mark.parametrize("size", [0, 1, 2, 5])
def test_only_a_positive_similarity_joins(decode, size):
    assert decode(np.zeros((size, size))).tolist() == list(range(size))
    assert decode(np.full((size, size), 1e-9)).tolist() == [0] * size
