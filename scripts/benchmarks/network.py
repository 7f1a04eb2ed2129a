"""Loopback for servers of our own: a free port, and a Linux network namespace that no mail can leave."""

import ctypes
import os
import socket
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

_CLONE_NEWNET = 0x40000000
_CURRENT = Path("/proc/thread-self/ns/net")


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return int(probe.getsockname()[1])


class PrivateNetwork:
    def __init__(self) -> None:
        with _coming_back():
            _call("unshare", _CLONE_NEWNET)
            subprocess.run(["ip", "link", "set", "lo", "up"], check=True)
            self._namespace = os.open(_CURRENT, os.O_RDONLY)

    @contextmanager
    def entered(self) -> Iterator[None]:
        """Sockets and processes that this thread makes meanwhile stay in the namespace."""
        with _coming_back():
            _call("setns", self._namespace, _CLONE_NEWNET)
            yield

    def join(self, other: "PrivateNetwork", name: str, own_address: str, other_address: str) -> None:
        """Links two namespaces to each other, as if by a cable."""
        with self.entered():
            there = f"/proc/{os.getpid()}/fd/{other._namespace}"
            subprocess.run(
                ["ip", "link", "add", name, "type", "veth", "peer", name, "netns", there], check=True
            )
        for network, address in ((self, own_address), (other, other_address)):
            with network.entered():
                subprocess.run(["ip", "address", "add", address, "dev", name], check=True)
                subprocess.run(["ip", "link", "set", name, "up"], check=True)

    def close(self) -> None:
        os.close(self._namespace)


@contextmanager
def _coming_back() -> Iterator[None]:
    with _CURRENT.open("rb") as before:
        try:
            yield
        finally:
            _call("setns", before.fileno(), _CLONE_NEWNET)


def _call(name: str, *arguments: int) -> None:
    """Makes a system call that Python itself has only from 3.12."""
    if getattr(ctypes.CDLL(None, use_errno=True), name)(*arguments):
        raise OSError(ctypes.get_errno(), f"{name}: {os.strerror(ctypes.get_errno())}")
