"""Has files opened by another process, which may crash, hang or run out of memory at no cost to this one.

There is one such process for each file that is open at the same time. It starts when it is first needed, and
ends with its parent. Nothing that it answers is unpickled.
"""

import atexit
import logging
import os
import signal
import socket
import sys
from multiprocessing.connection import Connection
from pathlib import Path
from subprocess import DEVNULL, Popen

import msgspec

from mailflock.reading.limits import MAX_MAIL_BYTES
from mailflock.reading.mail import Attachment

log = logging.getLogger("mailflock.attachments")
log.addHandler(logging.NullHandler())

# The process limits its own CPU time. This is for one that is stuck without using any, or starts very slowly.
_STUCK_SECONDS = 3.0


class _Sandbox:
    def __init__(self) -> None:
        ours, theirs = socket.socketpair()
        command = [sys.executable, "-P", "-m", "mailflock.reading.attachments.serving"]
        # It gets none of the tokens and passwords in this process's environment.
        paths = dict.fromkeys([str(Path(__file__).parents[3]), *sys.path])
        bare = {"PYTHONPATH": os.pathsep.join(filter(None, paths)), "OPENBLAS_NUM_THREADS": "1"}
        with ours, theirs:
            link = theirs.fileno()
            self.process = Popen(
                command, stdin=link, stdout=DEVNULL, stderr=DEVNULL, env=bare, start_new_session=True
            )
            self._link = Connection(ours.detach())

    def ask(self, request: bytes, seconds: float) -> bytes:
        """Returns the process's answer. Raises `OSError` or `EOFError` if the process is lost."""
        self._link.send_bytes(request)
        if not self._link.poll(seconds):
            raise TimeoutError
        return self._link.recv_bytes(2 * MAX_MAIL_BYTES)

    def end(self) -> None:
        self._link.close()
        self.process.kill()
        self.process.wait()


_idle: list[_Sandbox] = []
os.register_at_fork(after_in_child=_idle.clear)


@atexit.register
def end_sandboxes() -> None:
    """Ends the idle sandboxes. Until they are waited for, their CPU time is not counted as this process's."""
    while _idle:
        _idle.pop().end()


def open_file(file: Attachment) -> bytes | None:
    """Returns the file's `FileContent` in MessagePack, or no bytes if it is damaged or too costly to read.

    It returns None if the sandbox failed in a way that need not be the file's fault.
    """
    return _ask("open", file, _STUCK_SECONDS)


def converted_msg(content: bytes) -> bytes | None:
    """Returns Outlook's .msg as a mail, or nothing if it cannot be read."""
    return _ask("convert", Attachment("", "", content), 4 * _STUCK_SECONDS)


def _ask(task: str, file: Attachment, seconds: float) -> bytes | None:
    sandbox = None
    try:
        sandbox = _take()
        answer = sandbox.ask(msgspec.msgpack.encode((task, file)), seconds)
    except (OSError, EOFError) as error:
        log.warning("an attached file counts as a plain one, as its reader gave up: %r", error)
        if sandbox:
            sandbox.end()
        # Only the process's own limit on CPU time sends this signal.
        return b"" if sandbox and sandbox.process.returncode == -signal.SIGPROF else None
    _idle.append(sandbox)
    return answer


def _take() -> _Sandbox:
    while True:
        try:
            sandbox = _idle.pop()
        except IndexError:
            return _Sandbox()
        if sandbox.process.poll() is None:
            return sandbox
        sandbox.end()
