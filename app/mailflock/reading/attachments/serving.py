"""Runs as the process that opens files. It answers one request at a time on its standard input, a socket."""

import resource
import signal
import sys
from contextlib import suppress
from multiprocessing.connection import Connection

import msgspec

from mailflock.reading.attachments.readers import combined, reader_for
from mailflock.reading.limits import MAX_FILE_CPU_SECONDS, MAX_SANDBOX_BYTES
from mailflock.reading.mail import Attachment

# A saved mail may be as large as any mail, and no mail server waits for it.
_CONVERTING_SECONDS = 5.0


def answer(task: str, file: Attachment) -> bytes:
    """Does a task under a timer that starts once the reader is loaded, and ends even native code."""
    if task == "convert":
        from mailflock.reading.attachments.formats.msg import mail_in_msg

        signal.setitimer(signal.ITIMER_PROF, _CONVERTING_SECONDS)
        return mail_in_msg(file.content)
    read = reader_for(file)
    signal.setitimer(signal.ITIMER_PROF, MAX_FILE_CPU_SECONDS)
    return msgspec.msgpack.encode(combined([read(file, 0)]))


def serve() -> None:
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    if sys.platform == "linux":  # Others do not enforce it.
        resource.setrlimit(resource.RLIMIT_AS, (MAX_SANDBOX_BYTES, MAX_SANDBOX_BYTES))
    link = Connection(0)
    while True:
        task, file = msgspec.msgpack.decode(link.recv_bytes(), type=tuple[str, Attachment])
        try:
            found = answer(task, file)
        except Exception:  # Each library has errors of its own for a damaged or encrypted file.
            found = b""
        signal.setitimer(signal.ITIMER_PROF, 0)
        link.send_bytes(found)


if __name__ == "__main__":
    with suppress(EOFError, OSError):
        serve()
