import pytest


@pytest.fixture(params=["sqlite", "redis", "memory"])
def store(request, store_of_kind):
    return store_of_kind(request.param)
