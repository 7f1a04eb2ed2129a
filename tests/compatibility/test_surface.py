import pytest

from compatibility import surface


@pytest.fixture(scope="module")
def present():
    return surface.surface()


def test_all_that_was_released_is_still_there_and_means_the_same(present):
    assert sorted(surface.snapshot() - present) == []


def test_every_addition_is_in_the_snapshot(present):
    assert sorted(present - surface.snapshot()) == [], surface.__doc__
