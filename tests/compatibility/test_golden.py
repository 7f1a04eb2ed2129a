import json

import pytest

from compatibility import golden

KEPT = json.loads(golden.VALUES.read_text())


@pytest.fixture(scope="module")
def present():
    return golden.values()


@pytest.mark.parametrize("name", KEPT)
def test_a_mail_has_the_fingerprint_keys_and_scores_that_it_had(present, name):
    assert present[name]["views"] == KEPT[name]["views"], golden.__doc__
    assert present[name]["keys"] == KEPT[name]["keys"], golden.__doc__
    assert present[name]["scores"] == pytest.approx(KEPT[name]["scores"], abs=2e-3), golden.__doc__
