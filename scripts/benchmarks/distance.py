"""Puts a server on loopback at a distance: a relay, in a process of its own, that delays each request."""

import socket
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

REDIS_SECONDS = 0.0015
"""As in a neighbouring data centre."""


@contextmanager
def far_redis(port: int) -> Iterator[str]:
    """Gives a URL that leads to the Redis at that port, the long way."""
    # Not above: the relay runs this file alone, where the package cannot be imported.
    from benchmarks.network import free_port
    from benchmarks.servers import running

    relay = free_port()
    with running([sys.executable, "-I", __file__, str(relay), str(port)], relay):
        yield f"redis://127.0.0.1:{relay}"


def _relay(port: int, server_port: int) -> None:
    with socket.create_server(("127.0.0.1", port)) as listener:
        while True:
            client, server = listener.accept()[0], socket.create_connection(("127.0.0.1", server_port))
            for ends in ((client, server, REDIS_SECONDS), (server, client, 0)):
                threading.Thread(target=_carry, args=ends, daemon=True).start()


def _carry(source: socket.socket, sink: socket.socket, delay: float) -> None:
    with suppress(OSError), source:
        sink.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        while data := source.recv(2**18):
            if delay:
                time.sleep(delay)
            sink.sendall(data)
        sink.shutdown(socket.SHUT_WR)


if __name__ == "__main__":
    _relay(*map(int, sys.argv[1:]))
