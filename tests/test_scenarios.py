"""A hold stops a scam, and spares the honest mail of the same template."""

import tomllib

import pytest

from mailflock import Detector, Settings
from playing import SCENARIOS, played


@pytest.mark.parametrize(("kind", "keep_text"), [("sqlite", True), ("redis", False)])
@pytest.mark.parametrize("name", sorted(each.parent.name for each in SCENARIOS.glob("*/steps.tsv")))
def test_no_honest_mail_is_stopped_and_four_in_five_of_the_bad_are(store_of_kind, name, kind, keep_text):
    settings = tomllib.loads((SCENARIOS / name / "settings.toml").read_text())
    with Detector(Settings(store=store_of_kind(kind), keep_text=keep_text, **settings)) as detector:
        stopped = played(SCENARIOS / name, detector)
    assert set(stopped["free"]) == {False}
    assert sum(stopped["held"]) >= 0.8 * len(stopped["held"])
