import shutil

import pytest

from compatibility.kept import redis_with
from mailflock.cli.backup import upgrade


@pytest.fixture
def copy_of(request, tmp_path_factory, tmp_path, monkeypatch):
    """Gives the URL of a new copy of a kept store. A backup of Redis goes to the test's own folder."""
    monkeypatch.chdir(tmp_path)

    def copy(folder, kind):
        own = tmp_path_factory.mktemp("kept")
        if kind == "sqlite":
            return f"sqlite:///{shutil.copy(folder / 'sqlite.db', own)}"
        request.getfixturevalue("_redis_installed")
        server = redis_with(folder / "redis.rdb", own)
        request.addfinalizer(server.kill)
        return server.url

    return copy


@pytest.fixture
def upgraded(copy_of):
    """Gives the URL of a converted copy. It is forced, which saves watching Redis for other users."""

    def copy(folder, kind):
        upgrade(force=True, store=(url := copy_of(folder, kind)))
        return url

    return copy
