"""A worker's share of the connections to the milter socket."""

import asyncio
import logging
import socket
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from mailflock.reading.envelope import plain_ip
from mailflock.server.milter import report
from mailflock.server.milter.connection import Connection
from mailflock.server.milter.report import Drop
from mailflock.server.worker import Worker

log = logging.getLogger("mailflock")


@asynccontextmanager
async def accepting(listener: socket.socket, worker: Worker, grace_seconds: float) -> AsyncIterator[None]:
    """Serves the socket. On the way out, it waits that long at most for the mails in hand."""
    report.start_counters()
    connections: set[Connection] = set()
    acceptor = asyncio.create_task(_accept(listener, worker, connections))
    try:
        yield
    finally:
        acceptor.cancel()
        await asyncio.wait([acceptor])
        listener.close()
        await _stop(list(connections), grace_seconds)


async def _accept(listener: socket.socket, worker: Worker, connections: set[Connection]) -> None:
    """Takes connections. The loop's own server might delete a Unix socket that other workers use."""
    listener.setblocking(False)
    while True:
        try:
            link, address = await asyncio.get_running_loop().sock_accept(listener)
        except ConnectionError:
            continue
        except OSError as error:
            log.error("the milter cannot take a connection: %s", error)
            await asyncio.sleep(1)
            continue
        if link.family == socket.AF_UNIX:
            _track(Connection(link, "local", worker), connections)
        elif any(plain_ip(address[0]) in network for network in worker.settings.milter_clients):
            _track(Connection(link, address[0], worker), connections)
        else:
            report.dropped(address[0], Drop.NOT_ALLOWED, "it is not in milter_clients")
            link.close()
        if len(connections) > worker.settings.milter_max_connections:
            connections.remove(silent := min(connections, key=lambda each: each.need))
            silent.give_way()
        await asyncio.sleep(0)  # A burst of connections must not hold up the mails in hand.


def _track(connection: Connection, connections: set[Connection]) -> None:
    connections.add(connection)
    connection.task.add_done_callback(lambda _: connections.discard(connection))


async def _stop(connections: list[Connection], grace_seconds: float) -> None:
    for connection in connections:
        connection.stop()
    try:
        async with asyncio.timeout(grace_seconds):
            await asyncio.gather(*(each.task for each in connections), return_exceptions=True)
    except TimeoutError:
        log.warning("the milter gave up on mails that had not ended after %g s", grace_seconds)
