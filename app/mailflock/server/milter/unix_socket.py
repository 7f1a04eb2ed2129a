"""Listening on a socket file."""

import grp
import os
import socket
from pathlib import Path

from mailflock.errors import InputError


def listen_at(path: Path, mode: int, group: str | None) -> socket.socket:
    group_id = _group_id(group) if group else -1
    listener = socket.socket(socket.AF_UNIX)
    try:
        if _is_stale(path):
            path.unlink()
        listener.bind(str(path))
        # Nobody can connect before `listen`, so the file is never open to more than it should be.
        os.chown(path, -1, group_id)
        path.chmod(mode)
        listener.listen(socket.SOMAXCONN)
    except OSError as error:
        listener.close()
        owner = f" with the group {group}" if group else ""
        raise InputError(f"cannot listen on {path}{owner}: {error.strerror or error}") from error
    return listener


def _is_stale(path: Path) -> bool:
    """Says whether the file is the socket of a service that has ended. No other is ours to delete."""
    if not path.is_socket():
        return False
    with socket.socket(socket.AF_UNIX) as probe:
        probe.setblocking(False)
        try:
            probe.connect(str(path))
        except ConnectionRefusedError:
            return True
    return False


def _group_id(group: str) -> int:
    try:
        return int(group) if group.isdecimal() else grp.getgrnam(group).gr_gid
    except KeyError:
        raise InputError(f"there is no group {group!r} (milter_socket_group)") from None
