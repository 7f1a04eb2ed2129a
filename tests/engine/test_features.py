import numpy as np
import pytest

from made_up import copy, fingerprint, mail, note, picture, words
from mailflock.engine.features import FEATURES, WORD_CELLS, pair_features
from mailflock.reading.layout import SPANS

IDF = np.ones(WORD_CELLS, np.float32)
VARIED = [
    fingerprint(raw)
    for raw in (copy(1, 1), copy(1, 2), note(1), mail(html="<p>Hi</p>", attachment=picture(1)), b"To: x\n\n")
]


def features(a, b):
    return dict(zip(FEATURES, pair_features(fingerprint(a), [fingerprint(b)], IDF)[0], strict=True))


def test_features_are_symmetric_and_do_not_depend_on_the_other_rows():
    together = np.array([pair_features(each, VARIED, IDF) for each in VARIED])
    one_by_one = np.array([[pair_features(b, [a], IDF)[0] for b in VARIED] for a in VARIED])
    assert together == pytest.approx(one_by_one, abs=1e-5)


def test_two_empty_views_are_not_a_match():
    found = features(b"Received: x\n\n", b"Received: x\n\n")
    assert {name.partition(".")[0] for name, value in found.items() if value} == {"mime_tree"}


@pytest.mark.parametrize("shared", [0, 100, 200, 300])
def test_the_sketch_estimates_the_jaccard_similarity(shared):
    errors = []
    for seed in range(20):
        common = words(f"common {seed}", shared)
        a, b = (f"{common} {words(f'{side} {seed}', 300 - shared)}" for side in "ab")
        exact = len({*a.split()} & {*b.split()}) / len({*a.split()} | {*b.split()})
        errors.append(features(mail(a), mail(b))["words.jaccard"] - exact)
    assert abs(np.mean(errors)) < 0.04
    assert np.std(errors) < 0.1


def test_a_short_text_is_weaker_evidence_than_a_long_one():
    short, long = (features(mail(words(1, n)), mail(words(1, n)))["words.shared"] for n in (2, 200))
    assert short < long / 2


def test_noise_in_a_picture_barely_moves_its_thumbnail():
    first, noisy, other = (mail(attachment=each) for each in (picture(1), picture(1, noise=1), picture(2)))
    assert (
        features(first, noisy)["thumbnail.closeness"]
        > 0.9
        > 0.3
        > features(first, other)["thumbnail.closeness"]
    )


def test_views_that_an_older_fingerprint_lacks_read_as_absent():
    kept = VARIED[0].views[: SPANS["sender"].start]  # The upgrade fills up the rest with zeros.
    older = VARIED[0]._replace(views=kept.ljust(len(VARIED[0].views), b"\0"))
    found = dict(zip(FEATURES, pair_features(VARIED[0], [older], IDF)[0], strict=True))
    assert (found["phrases.jaccard"], found["sender.jaccard"]) == (1, 0)
