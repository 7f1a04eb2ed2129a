"""Starts `mailflock` in a fork of a process that has loaded it, as loading is most of what a start costs.

The command has a process, a session, a folder, variables and output of its own, as after any other start.
"""

import atexit
import gc
import importlib
import json
import os
import runpy
import select
import signal
import socket
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

_LOADED = ("mailflock.cli.main", "mailflock.cli.server", "mailflock.scanning", "redis", "httpcore", "anyio")


class Fork:
    """Has as much of `subprocess.Popen` as the tests use."""

    def __init__(self, parent, arguments, cwd, env, files):
        self.args, self.returncode = arguments, None
        request = json.dumps([arguments, os.path.realpath(cwd or "."), env]).encode()
        self._news, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
        with theirs:
            socket.send_fds(parent, [request], [theirs.fileno(), *(each.fileno() for each in files)])
        self.pid = int(self._news.recv(32))

    def poll(self):
        with suppress(subprocess.TimeoutExpired):
            return self.wait(0)

    def wait(self, timeout=None):
        if self.returncode is None:
            news = select.poll()
            news.register(self._news, select.POLLIN)
            if not news.poll(timeout and timeout * 1000):
                raise subprocess.TimeoutExpired(self.args, timeout)
            with self._news:
                self.returncode = int(self._news.recv(32))
        return self.returncode

    def send_signal(self, number):
        if self.poll() is None:
            with suppress(ProcessLookupError):
                os.kill(self.pid, number)

    def terminate(self):
        self.send_signal(signal.SIGTERM)

    def kill(self):
        self.send_signal(signal.SIGKILL)


def start_parent(env):
    """Starts the process that forks, and returns the socket for requests. It ends when that is closed."""
    ours, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
    with theirs:
        process = subprocess.Popen([sys.executable, "-P", __file__], stdin=theirs, env=env)
    atexit.register(process.wait)
    atexit.register(ours.close)
    return ours


def write_stand_in(file, parent):
    """Writes a `mailflock` for a shell to run, which asks for a fork. The shell must inherit `parent`."""
    file.write_text(
        f"#!{sys.executable} -IS\n"
        f"import os, socket, sys; sys.path.append({str(Path(__file__).parent)!r}); from forking import Fork\n"
        f"parent, files = socket.socket(fileno={parent.fileno()}), [sys.stdin, sys.stdout, sys.stderr]\n"
        "sys.exit(Fork(parent, sys.argv[1:], None, dict(os.environ), files).wait())\n"
    )
    file.chmod(0o755)


def _await_request():
    """Forks for each request, and returns the request in the fork."""
    requests = socket.socket(fileno=os.dup(0))
    while True:
        request, files, _, _ = socket.recv_fds(requests, 2**20, 4)
        with suppress(ChildProcessError):
            while os.waitpid(-1, os.WNOHANG)[0]:
                pass
        if not request:
            sys.exit()
        if not os.fork():
            requests.close()
            return json.loads(request), files
        for each in files:
            os.close(each)


def _fork_and_report(news):
    """Returns in a new process, while this one sends that one's id and then its exit code."""
    if pid := os.fork():
        with suppress(BrokenPipeError):
            os.write(news, b"%d" % pid)
            os.write(news, b"%d" % os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]))
        os._exit(0)
    os.close(news)


def _run_command(arguments, cwd, env, files):
    os.setsid()
    os.chdir(cwd)
    os.environ.clear()
    os.environ.update(env)
    importlib.reload(sys.modules["mailflock.cli"])  # It sets variables.
    for number, file in enumerate(files):
        os.dup2(file, number)
        os.close(file)
    sys.stdin = os.fdopen(0, closefd=False)
    sys.stdout = os.fdopen(1, "w", closefd=False)
    sys.stderr = os.fdopen(2, "w", buffering=1, errors="backslashreplace", closefd=False)
    sys.argv[1:] = arguments
    runpy.run_module("mailflock", run_name="__main__", alter_sys=True)


if __name__ == "__main__":
    for name in _LOADED:
        importlib.import_module(name)
    sys.modules["mailflock.features.models.files"].load_model(None)
    gc.freeze()
    request, (news, *files) = _await_request()
    _fork_and_report(news)
    _run_command(*request, files)
