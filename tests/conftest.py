import os
import shutil
from pathlib import Path

import pytest
from hypothesis import settings

from mailflock import Detector, Settings
from servers import RedisServer, Service

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")


def pytest_addoption(parser):
    parser.addoption(
        "--no-skips", action="store_true", help="fail every skip but those for want of the corpus"
    )


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    report = yield
    lacks_corpus = "corpus" in item.fixturenames and not os.environ.get("CORPUS_DIR")
    if report.skipped and item.config.getoption("--no-skips") and not lacks_corpus:
        report.outcome, report.longrepr = "failed", report.longrepr[2]
    return report


@pytest.fixture(autouse=True, scope="session")
def _no_settings_from_outside():
    with pytest.MonkeyPatch.context() as patch:
        for name in [name for name in os.environ if name.startswith("MAILFLOCK_")]:
            patch.delenv(name)
        yield


@pytest.fixture(scope="session")
def corpus():
    if not os.environ.get("CORPUS_DIR"):
        pytest.skip("needs the labelled corpus: set CORPUS_DIR, as docs/benchmarks.md describes")
    return Path(os.environ["CORPUS_DIR"])


@pytest.fixture(scope="session")
def _redis_installed():
    if not shutil.which("redis-server"):
        pytest.skip("needs redis-server on the PATH")


@pytest.fixture
def redis_server(_redis_installed, tmp_path_factory):
    server = RedisServer(tmp_path_factory.mktemp("redis"))
    server.start()
    yield server
    server.kill()


@pytest.fixture
def store_of_kind(request, tmp_path):
    """Gives the URL of an empty store."""
    local = {"sqlite": f"sqlite:///{tmp_path}/window.db", "memory": "memory"}
    return lambda kind: local.get(kind) or request.getfixturevalue("redis_server").url


@pytest.fixture(params=["sqlite", "redis"])
def store(request, store_of_kind):
    return store_of_kind(request.param)


@pytest.fixture
def serve(tmp_path):
    """Starts `mailflock serve` with flags, and with settings as variables."""
    started = []

    def start(*flags, **variables):
        started.append(Service(tmp_path, flags, variables))
        return started[-1]

    yield start
    for service in started:
        service.stop()


@pytest.fixture
def open_detector(store):
    opened = []

    def open_one(**settings):
        opened.append(Detector(Settings(store=store, **settings)))
        return opened[-1]

    yield open_one
    for detector in opened:
        detector.close()
