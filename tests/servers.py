"""Real processes on loopback: Redis, the service and the command line."""

import os
import re
import shutil
import signal
import sqlite3
import subprocess
import sys
import tempfile
import time
from collections import Counter
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from typing import ClassVar
from weakref import WeakValueDictionary

import httpx
import redis

from benchmarks.network import free_port
from forking import Fork, start_parent
from mailflock.cli.main import app

MAILFLOCK = [sys.executable, "-m", "mailflock"]
_GROUPS = {each.typer_instance.info.name for each in app.registered_groups}
# The headless shell has the same engine, and spends nothing on a window for each test.
CHROMIUM = next(
    filter(None, map(shutil.which, ("chromium-headless-shell", "chromium", "chromium-browser"))), None
)
_started, _starts_in, _parents = set(), Counter(), {}


def wait_for(condition, seconds=30):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.02)
    return result


def environment(variables):
    """A name in lower case is one of mailflock's settings, and one in capitals is passed on as it is."""
    names = {name: name if name.isupper() else f"MAILFLOCK_{name.upper()}" for name in variables}
    return os.environ | {names[name]: str(value) for name, value in variables.items()}


def _surroundings(env):
    """Returns what a fork would not heed: the network, and variables that Python or a library may read."""
    network = os.path.realpath("/proc/thread-self/ns/net").rpartition("/")[2]
    return network, frozenset(
        each for each in env.items() if not each[0].startswith(("MAILFLOCK_", "PYTEST_"))
    )


def forking_parent(env):
    """Returns the socket of the process that forks in these surroundings."""
    if (key := _surroundings(env)) not in _parents:
        _parents[key] = start_parent(dict(key[1]))
    return _parents[key]


def _parent_for(arguments, env):
    """Returns None where a fresh start is better.

    That is each command's first, which shows that it loads, and the first two in any surroundings, as most
    of those last for one test.
    """
    command = tuple(arguments[: 2 if arguments and arguments[0] in _GROUPS else 1])
    is_first = command not in _started
    _started.add(command)
    _starts_in[key := _surroundings(env)] += 1
    return None if is_first or _starts_in[key] <= 2 else forking_parent(env)


def run(*arguments, cwd=None, stdin="", **variables):
    arguments, env = list(map(str, arguments)), environment(variables)
    if stdin == "" and (parent := _parent_for(arguments, env)):
        done = _run_in_a_fork(parent, arguments, cwd, env)
    else:
        done = subprocess.run(
            [*MAILFLOCK, *arguments],
            cwd=cwd,
            env=env,
            input=stdin,
            capture_output=True,
            text=True,
            timeout=300,
        )
    assert "Traceback" not in done.stderr, done.stderr
    return done


def _run_in_a_fork(parent, arguments, cwd, env):
    with ExitStack() as ending:
        files = [ending.enter_context(tempfile.TemporaryFile("w+")) for _ in range(3)]
        process = Fork(parent, arguments, cwd, env, files)
        ending.callback(process.kill)
        code = process.wait(300)
        for each in files:
            each.seek(0)
        return subprocess.CompletedProcess(arguments, code, files[1].read(), files[2].read())


class RedisServer:
    def __init__(self, folder, *options, program="redis-server"):
        self._command = [program, *options]
        self.port = free_port()
        self.url = f"redis://127.0.0.1:{self.port}/0"
        self.client = redis.Redis("127.0.0.1", self.port, retry=None)
        self._folder = folder

    def start(self):
        options = ["--bind", "127.0.0.1", "--port", str(self.port), "--save", "", "--appendonly", "yes"]
        # While a sync is under way, Redis answers before it writes its log, so a kill would lose writes.
        options += ["--appendfsync", "no"]
        self.process = subprocess.Popen(
            [self._command[0], *options, *self._command[1:]], cwd=self._folder, stdout=subprocess.DEVNULL
        )
        wait_for(self._answers)

    def kill(self):
        self.client.close()
        self.process.kill()
        self.process.wait()

    def _answers(self):
        try:
            return self.client.ping()
        except redis.ConnectionError:
            return False


class Service(httpx.Client):
    """A running service, and a client for it.

    If the settings name no admin token, the client sends the one that the service has made, and signs in with
    it before its first page. A test that wants to be a stranger calls `forget_token`.
    """

    by_port: ClassVar = WeakValueDictionary()
    may_log_tracebacks = False
    _log_start = 0

    def __init__(self, folder, flags, variables):
        with tempfile.NamedTemporaryFile(dir=folder, suffix=".log", delete=False) as log:
            self._log = Path(log.name)
            arguments, env = ["serve", "--port", "0", *map(str, flags)], environment(variables)
            if parent := _parent_for(arguments, env):
                with Path(os.devnull).open("r+") as nothing:
                    self.process = Fork(parent, arguments, folder, env, [nothing, nothing, log])
            else:
                self.process = subprocess.Popen(
                    [*MAILFLOCK, *arguments], cwd=folder, env=env, stderr=log, start_new_session=True
                )
        self.port = int(wait_for(self._announced_port))
        # There is no TLS here, so the authorities' certificates need not be loaded.
        super().__init__(base_url=f"http://127.0.0.1:{self.port}", timeout=120, trust_env=False, verify=False)
        self._token_file = Path(folder, f"mailflock-{self.port}.token")
        self._take_token()
        self.by_port[self.port] = self

    def forget_token(self):
        self.token = None
        self.headers.pop("Authorization", None)
        self.cookies.clear()

    def sign_in(self, token=None):
        origin = {"Origin": f"http://127.0.0.1:{self.port}"}
        return self.post(
            "/sign-in", data={"token": token or self.token}, headers=origin, follow_redirects=False
        )

    def build_request(self, method, url, **options):
        is_page = not re.search(r"^/(\w+z|metrics|sign-in)\b|/v1/", str(url))
        if is_page and self.token and not self.cookies:
            self.sign_in()
        return super().build_request(method, url, **options)

    def _take_token(self):
        self.token = self._token_file.read_text().strip() if self._token_file.is_file() else None
        if self.token:
            self.headers["Authorization"] = f"Bearer {self.token}"

    @property
    def log(self):
        return self._log.read_text()[self._log_start :]

    @property
    def milter_port(self):
        return int(re.search(r"milter listening on \S+:(\d+)", self._log.read_text())[1])

    def metric(self, series):
        found = re.search(rf"^{re.escape(series)} (\S+)$", self.get("/metrics").text, re.MULTILINE)
        return float(found[1]) if found else None

    def submit(self, raw, **query):
        return self.post("/v1/mails", content=raw, params=query).raise_for_status().json()

    def read(self, path, **query):
        return self.get(path, params=query).raise_for_status().json()

    def kill(self):
        os.killpg(self.process.pid, signal.SIGKILL)
        self.process.wait()

    def stop(self):
        self.close()
        self.process.terminate()
        self.process.wait(30)
        assert self.may_log_tracebacks or "Traceback" not in self.log, self.log

    def _announced_port(self):
        assert self.process.poll() is None, self.log
        found = re.search(r"listening on http://\S+:(\d+)", self.log)
        return found and found[1]


class SharedService(Service):
    """A service that tests use in turn. After each, its store is put back as it was at the start.

    What the process itself holds is not put back, so its metrics add up over the tests.
    """

    def __init__(self, folder, flags, variables, redis_url=None):
        file = folder / "mailflock.db"
        self.store = redis_url or f"sqlite:///{file}"
        super().__init__(folder, ["--store", self.store, *flags], variables)
        wait_for(lambda: self.get("/readyz").is_success)
        self._backup = _RedisBackup(redis_url) if redis_url else _SqliteBackup(file)

    @contextmanager
    def lent(self):
        """Gives the service with an empty store, a client as good as new, and a log that starts here."""
        self._backup.restore()
        self.headers, self.cookies, self.follow_redirects = {}, {}, False
        self._take_token()
        self._log_start += len(self.log)
        yield self
        assert "Traceback" not in self.log, self.log

    @property
    def is_running(self):
        return self.process.poll() is None

    def stop(self):
        self._backup.close()
        super().stop()


class _SqliteBackup:
    def __init__(self, file):
        self._file, self._copy = file, sqlite3.connect(":memory:")
        with closing(sqlite3.connect(file)) as live:
            live.backup(self._copy)

    def restore(self):
        with closing(sqlite3.connect(self._file)) as live:
            self._copy.backup(live, sleep=0.01)

    def close(self):
        self._copy.close()


class _RedisBackup:
    def __init__(self, url):
        self._client = redis.Redis.from_url(url)
        self._dumps = {key: dump for key in self._client.scan_iter() if (dump := self._client.dump(key))}

    def restore(self):
        """It is one transaction, or the service might see an empty store and report the loss."""
        with self._client.pipeline() as transaction:
            transaction.flushdb()
            for key, dump in self._dumps.items():
                transaction.restore(key, 0, dump)
            transaction.execute()

    def close(self):
        self._client.close()
