"""Runs another program, never through a shell."""

import subprocess
from collections.abc import Sequence

from mailflock.errors import MailflockError


class CommandError(MailflockError):
    def __init__(self, message: str, status: int | None = None, output: bytes = b"") -> None:
        super().__init__(message)
        self.status, self.output = status, output


def output_of(command: Sequence[str], lines: Sequence[str] = (), *, error_mark: bytes = b"") -> bytes:
    """Runs a command with `lines` as its standard input, and returns its standard output.

    If its standard error has `error_mark`, it has failed, whatever its exit status.
    """
    try:
        # The command inherits the host's lock, and has a session of its own. So if this process is stopped
        # or killed, the command finishes its step, and nobody repeats that meanwhile.
        given = "".join(f"{each}\n" for each in lines).encode()
        done = subprocess.run(
            command, input=given, capture_output=True, close_fds=False, start_new_session=True
        )
    except OSError as error:
        raise CommandError(
            f"cannot run {command[0]}: {error.strerror}; run this on its host, as root"
        ) from error
    if done.returncode or (error_mark and error_mark in done.stderr):
        said = " ".join(done.stderr.decode(errors="replace").split())
        raise CommandError(f"{command[0]} failed: {said or done.returncode}", done.returncode, done.stdout)
    return done.stdout
