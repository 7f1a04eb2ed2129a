"""A commit is delayed on its way to Redis until the worker has given up on it, and then it arrives."""

import socket
import socketserver
import threading
from contextlib import closing, suppress
from select import select

import pytest

from faults.clients import checked_window
from made_up import copy, mbox
from mailflock.engine.ids import stored_id
from milter.mta import Mta, late_records
from servers import RedisServer, Service, wait_for

# Only a commit carries this, as only a mail's record has it.
DELAYED = "delayed-on-the-way"


class Relay(socketserver.ThreadingTCPServer):
    """Carries all to a Redis, but keeps back one commit until the moment that `lands` names."""

    daemon_threads = True

    def __init__(self, redis_port):
        super().__init__(("127.0.0.1", 0), _Link)
        self.redis_address, self.lands, self.kept = ("127.0.0.1", redis_port), None, None

    def land(self, moment):
        if self.kept and self.lands == moment:
            with socket.create_connection(self.redis_address) as link:
                link.sendall(self.kept)
                link.recv(1)
            self.lands = self.kept = None


class _Link(socketserver.BaseRequestHandler):
    def handle(self):
        relay, worker, has_kept, is_commit = self.server, self.request, False, False
        with suppress(OSError), socket.create_connection(relay.redis_address) as redis:
            while data := (source := select([worker, redis], [], [])[0][0]).recv(2**20):
                if source is redis:
                    worker.sendall(data)
                    if is_commit:
                        relay.land("after the second try")
                elif (is_commit := DELAYED.encode() in data) and relay.lands and not relay.kept:
                    relay.kept, has_kept = data, True
                else:
                    if is_commit:
                        relay.land("during the second try")
                    redis.sendall(data)
        if has_kept:
            relay.land("before the second try")


@pytest.fixture(scope="module")
def relayed(_redis_installed, tmp_path_factory):
    redis = RedisServer(folder := tmp_path_factory.mktemp("late"))
    redis.start()
    with Relay(redis.port) as relay:
        threading.Thread(target=relay.serve_forever).start()
        flags = ["--store", f"redis://127.0.0.1:{relay.server_address[1]}", "--milter", "127.0.0.1:0"]
        try:
            service = Service(folder, flags, {"store_timeout": "500ms", "milter_deadline": "20s"})
            yield service, relay, redis
            service.stop()
        finally:
            relay.shutdown()
            redis.kill()


@pytest.mark.parametrize("lands", ["before the second try", "during the second try", "after the second try"])
@pytest.mark.parametrize("earlier_copies", [0, 12])
@pytest.mark.parametrize("way", ["bulk", "milter"])
def test_the_batch_that_was_named_exists_and_has_the_mail_once(relayed, way, earlier_copies, lands):
    (service, relay, redis), template = relayed, f"{way} {earlier_copies} {lands}"
    for number in range(earlier_copies):
        service.submit(copy(template, number, Message_ID=f"<{number}@example.org>"))
    raw, relay.lands = copy(template, 99, Message_ID=f"<{DELAYED}@example.org>"), lands
    if way == "bulk":
        batch = service.post("/v1/mails/bulk", content=mbox([raw])).json()["batch_id"]
    else:
        recorded = service.metric(late_records("tag", "recorded"))
        with closing(Mta(service.milter_port)) as link:
            batch = link.greet().send(raw).header["batch"]
        wait_for(lambda: service.metric(late_records("tag", "recorded")) == recorded + 1)
    wait_for(lambda: not relay.lands)
    assert service.read(f"/v1/batches/{batch}")["size"] == earlier_copies + 1
    members, _ = checked_window(redis.url)
    assert sum(each.batch_id == stored_id(batch) for each in members) == earlier_copies + 1
