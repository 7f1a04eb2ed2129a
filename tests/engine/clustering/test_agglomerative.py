import higra
import numpy as np
import pytest
from scipy.cluster import hierarchy
from scipy.spatial.distance import squareform

from made_up import partition
from mailflock.engine.clustering.agglomerative import build_tree, cut_tree
from mailflock.engine.clustering.purity import dendrogram_purity
from planted import noisy_similarity

TRUTH = np.arange(40) % 6


def higra_tree(similarity, alpha):
    graph = higra.UndirectedGraph(len(similarity))
    graph.add_edges(*np.triu_indices(len(similarity), 1))
    return higra.binary_partition_tree_exponential_linkage(
        graph, -squareform(similarity, checks=False), -alpha
    )


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(("alpha", "name"), [(np.inf, "single"), (0, "average"), (-np.inf, "complete")])
def test_the_classic_linkages_give_scipys_tree(seed, alpha, name):
    similarity = noisy_similarity(seed, TRUTH, 1)
    theirs = hierarchy.linkage(100 - squareform(similarity, checks=False), name)
    tree = build_tree(similarity, alpha)
    assert [merge.score for merge in tree.merges] == pytest.approx(100 - theirs[:, 2])
    for threshold in (-1, 0, 1, 2):
        expected = partition(hierarchy.fcluster(theirs, 100 - threshold, "distance"))
        assert cut_tree(tree, threshold).tolist() == expected


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("alpha", [-3, -0.5, 0.5, 3])
def test_exponential_linkage_gives_higras_tree_and_purity(seed, alpha):
    similarity = noisy_similarity(seed, TRUTH, 1.5)
    theirs, altitudes = higra_tree(similarity, alpha)
    tree = build_tree(similarity, alpha)
    assert [merge.score for merge in tree.merges] == pytest.approx(-altitudes[len(TRUTH) :])
    assert dendrogram_purity(tree, TRUTH) == pytest.approx(higra.dendrogram_purity(theirs, TRUTH))
    assert dendrogram_purity(tree, TRUTH) < 1


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("sign", [1, -1])
def test_a_huge_alpha_reaches_single_or_complete_linkage_without_overflow(sign):
    similarity = noisy_similarity(0, TRUTH, 1)
    near, limit = build_tree(similarity, sign * 1e6), build_tree(similarity, sign * np.inf)
    assert np.array(near.merges) == pytest.approx(np.array(limit.merges))


def test_purity_is_whole_where_no_two_items_share_a_batch():
    assert dendrogram_purity(build_tree(np.ones((3, 3)), 0), "abc") == 1


def test_purity_refuses_labels_of_another_length():
    with pytest.raises(ValueError, match="2 labels for a tree of 3"):
        dendrogram_purity(build_tree(np.ones((3, 3)), 0), "ab")
