import os
import shutil
from contextlib import ExitStack
from itertools import count
from pathlib import Path

import pytest
from hypothesis import settings

from mailflock.detector import Detector
from mailflock.settings.loading import Settings
from servers import RedisServer, Service, SharedService

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")

# These go first, so that no process is left with a long file while the others have finished.
_SLOWEST = (
    "tests/test_corpus.py",
    "tests/mail_site/",
    "tests/milter/test_postfix",
    "tests/store/test_topologies.py",
    "tests/console/",
    "tests/faults/",
    "tests/milter/",
    "tests/compatibility/",
    "tests/server/",
    "tests/store/",
    "tests/features/",
    "tests/cli/",
    "tests/learning/",
)
_COSTLY = ("_site", "_postfix")
# An idle service still does its chores, so only those that were lent last are kept running.
_MOST_SHARED = 4
_databases = count(1)


def pytest_addoption(parser):
    parser.addoption(
        "--no-skips", action="store_true", help="fail every skip but those for want of the corpus"
    )


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Keeps each file in one process, and also all the files that need one of the costly fixtures."""
    by_file = {item.path: name for item in items for name in _COSTLY if name in item.fixturenames}
    for item in items:
        item.add_marker(pytest.mark.xdist_group(by_file.get(item.path) or item.nodeid.partition("::")[0]))
    items.sort(key=lambda item: [not item.nodeid.startswith(each) for each in _SLOWEST])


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
    """A Redis of the test's own, which it may kill, freeze or fill."""
    server = RedisServer(tmp_path_factory.mktemp("redis"))
    server.start()
    yield server
    server.kill()


@pytest.fixture(scope="session")
def _shared_redis(_redis_installed, tmp_path_factory):
    """Database 0 is the current test's, and each shared service has one of the others."""
    server = RedisServer(tmp_path_factory.mktemp("shared-redis"), "--databases", "256")
    server.start()
    yield server
    server.kill()


@pytest.fixture
def _empty_redis(_shared_redis):
    _shared_redis.client.flushdb()
    return _shared_redis


@pytest.fixture
def store_of_kind(request, tmp_path):
    """Gives the URL of an empty store. That of Redis is in `redis_server`, if the test asks for one."""
    local = {"sqlite": f"sqlite:///{tmp_path}/window.db", "memory": "memory"}
    redis = "redis_server" if "redis_server" in request.fixturenames else "_empty_redis"
    return lambda kind: local.get(kind) or request.getfixturevalue(redis).url


@pytest.fixture(params=["sqlite", "redis"])
def store_kind(request):
    return request.param


@pytest.fixture(params=["sqlite", "redis"])
def store(request, store_of_kind):
    return store_of_kind(request.param)


@pytest.fixture
def serve(tmp_path):
    """Starts a `mailflock serve` of the test's own, with flags, and with settings as variables."""
    started = []

    def start(*flags, **variables):
        started.append(Service(tmp_path, flags, variables))
        return started[-1]

    yield start
    for service in started:
        service.stop()


@pytest.fixture(scope="session")
def _shared_services():
    services = {}
    yield services
    with ExitStack() as stopping:
        for service in services.values():
            stopping.callback(service.stop)


@pytest.fixture
def shared_service(request, _shared_services, tmp_path_factory):
    """Lends the one service that has this kind of store and these settings, with its store empty.

    A test that stops or harms the service or its store, or that counts on metrics, uses `serve`.
    """

    def lend(store_kind="sqlite", **settings):
        key = (store_kind, *sorted(settings.items()))
        if key not in _shared_services:
            url = None
            if store_kind == "redis":
                port = request.getfixturevalue("_shared_redis").port
                url = f"redis://127.0.0.1:{port}/{next(_databases)}"
            _shared_services[key] = SharedService(tmp_path_factory.mktemp("service"), [], settings, url)
        _shared_services[key] = _shared_services.pop(key)
        if len(_shared_services) > _MOST_SHARED:
            _shared_services.pop(next(iter(_shared_services))).stop()
        return loans.enter_context(_shared_services[key].lent())

    with ExitStack() as loans:
        yield lend


@pytest.fixture
def service(shared_service):
    """The shared service that has the default settings."""
    return shared_service()


@pytest.fixture
def open_detector(store):
    opened = []

    def open_one(**settings):
        opened.append(Detector(Settings(store=store, **settings)))
        return opened[-1]

    yield open_one
    for detector in opened:
        detector.close()
