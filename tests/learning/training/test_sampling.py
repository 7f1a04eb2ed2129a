from itertools import islice

import numpy as np
import pytest

from made_up import copy, fingerprint, note
from mailflock.engine.features import FEATURES
from mailflock.engine.model import FeatureMap
from mailflock.learning.labelled.streams import LabelledMail, inverse_document_frequencies
from mailflock.learning.training.options import Method, Options
from mailflock.learning.training.sampling import hard_sets


def test_sets_hold_the_look_alikes_that_random_sets_would_miss():
    # Each of 60 templates has two copies that the labels keep apart.
    raw = [copy(f"t{at // 2}", at) for at in range(120)] + [note(at) for at in range(60)]
    stream = [LabelledMail(fingerprint(each), str(at), str(at)) for at, each in enumerate(raw)]
    feature_map = FeatureMap(FEATURES, inverse_document_frequencies([stream]))
    words = FEATURES.index("words.jaccard")
    pilot = np.eye(len(FEATURES) + 1)[words]
    sets = list(islice(hard_sets(stream, 12, feature_map, pilot, np.random.default_rng(0)), 20))
    assert {len(each) for each in sets} == {12}
    # By chance, 20 sets of 12 would hold 5 such pairs.
    assert sum((each.phi[:, words] > 0.6).sum() for each in sets) > 25


@pytest.mark.parametrize(
    ("sets", "sizes", "expected"),
    [(None, [1, 2, 50], [0, 1, 1]), (None, [10**6, 3 * 10**6], [25, 75]), (8, [300, 100], [6, 2])],
)
def test_a_small_stream_is_taken_whole_and_large_ones_share_a_bounded_number_of_sets(sets, sizes, expected):
    assert Options(Method.SSVM_INTEGRATED, sets=sets).sets_from(sizes) == expected
