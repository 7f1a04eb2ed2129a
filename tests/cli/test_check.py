import pytest

from mailflock.cli.checking.own import check_settings
from mailflock.settings import Settings


@pytest.mark.parametrize(("age", "warnings"), [("6m", 1), ("1h", 0), ("180d", 0), (None, 0)])
def test_a_window_of_minutes_may_be_meant_as_months(age, warnings):
    found = check_settings(Settings(window_age=age, submit_token="the-submit-token"))
    assert ["only 6m" in each.text for each in found if each.level == "warn"] == [True] * warnings
