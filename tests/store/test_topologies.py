"""Real Sentinels, a real cluster and real TLS, all on loopback."""

import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pytest
import redis

from made_up import copy, fingerprint, note
from mailflock import Detector, InputError, Settings, StoreError
from mailflock.operations import verdicts
from servers import free_port, wait_for
from windows import OPERATOR, check_invariants, stored

PASSWORD = "p@ss/word"
IN_A_URL = "p%40ss%2Fword"


class Node:
    def __init__(self, folder, lines, arguments, client_options):
        self.port = free_port()
        config = ["bind 127.0.0.1", "port {port}", *lines]
        (folder / "node.conf").write_text("\n".join(config).replace("{port}", str(self.port)))
        self.process = subprocess.Popen(
            ["redis-server", "node.conf", *arguments], cwd=folder, stdout=subprocess.DEVNULL
        )
        self.client = redis.Redis(
            "127.0.0.1", self.port, retry=None, decode_responses=True, protocol=2, **client_options
        )

    def answers(self):
        with suppress(redis.ConnectionError):
            return self.client.ping()

    def kill(self):
        self.process.kill()
        self.process.wait()


@pytest.fixture
def start(_redis_installed, tmp_path_factory):
    nodes = []

    def start_node(*lines, sentinel=False, **client_options):
        lines = lines if sentinel else ('save ""', "repl-diskless-sync-delay 0", *lines)
        nodes.append(Node(tmp_path_factory.mktemp("node"), lines, ["--sentinel"] * sentinel, client_options))
        wait_for(nodes[-1].answers)
        return nodes[-1]

    yield start_node
    for node in nodes:
        node.kill()


def check_that_all_works(detector, stream="default"):
    first = detector.submit(copy(1, 0), stream=stream)
    verdict = verdicts.new_verdict("hold", OPERATOR, None)
    verdicts.give(detector.stream(stream), stored(first.batch_id), verdict, OPERATOR)
    second = detector.submit(copy(1, 1), stream=stream)
    assert (second.batch_id, second.batch_size, second.action) == (first.batch_id, 2, "hold")
    assert detector.stream(stream).window.count_between([b"a", b"b"]) == [2]
    check_invariants(detector.stream(stream).window, fingerprint(copy(1, 0)).keys)
    return first


def once_it_can(detector, raw, **options):
    def try_once():
        with suppress(StoreError):
            return detector.submit(raw, **options)

    return wait_for(try_once)


def test_sentinel_fails_over_under_load_and_no_retry_counts_twice(start):
    secured = (f"requirepass {PASSWORD}", f"masterauth {PASSWORD}")
    master = start(*secured, password=PASSWORD)
    replica = start(*secured, f"replicaof 127.0.0.1 {master.port}", password=PASSWORD)
    wait_for(lambda: replica.client.info()["master_link_status"] == "up")
    sentinel = start(
        "requirepass other-password",
        f"sentinel monitor mail 127.0.0.1 {master.port} 1",
        f"sentinel auth-pass mail {PASSWORD}",
        "sentinel down-after-milliseconds mail 1000",
        sentinel=True,
        password="other-password",
    )
    wait_for(lambda: sentinel.client.sentinel_slaves("mail"))
    hosts = f"127.0.0.1:{free_port()},127.0.0.1:{sentinel.port}"
    url = f"redis+sentinel://:{IN_A_URL}@{hosts}/mail/2?sentinel_password=other-password"

    with Detector(Settings(store=url)) as detector:
        first = check_that_all_works(detector)
        wait_for(
            lambda: replica.client.info()["slave_repl_offset"] >= master.client.info()["master_repl_offset"]
        )

        def post(number):
            if number == 30:
                master.kill()
            return once_it_can(detector, copy(1, number), idempotency_key=str(number))

        with ThreadPoolExecutor(3) as pool:
            list(pool.map(post, range(2, 60)))
        # What had not reached the replica is lost, and sending everything again makes up for exactly that.
        last = [once_it_can(detector, copy(1, n), idempotency_key=str(n)) for n in range(2, 60)][-1]
        assert (last.batch_id, last.batch_size, last.action) == (first.batch_id, 60, "hold")
        check_invariants(detector.stream("default").window, [])
    assert "db2" in replica.client.info("keyspace")
    with pytest.raises(InputError, match="is a Sentinel"):
        Detector(Settings(store=f"redis://:other-password@127.0.0.1:{sentinel.port}"))


def test_a_cluster_spreads_streams_over_shards_and_fails_over(start):
    buses = [free_port() for _ in range(4)]
    *shards, replica = nodes = [
        start("cluster-enabled yes", f"cluster-port {bus}", "cluster-node-timeout 1000") for bus in buses
    ]
    for number, shard in enumerate(shards):
        shard.client.execute_command(
            "CLUSTER", "ADDSLOTSRANGE", number * 5462, min(16383, number * 5462 + 5461)
        )
        shard.client.execute_command("CLUSTER", "SET-CONFIG-EPOCH", number + 1)
    for node, bus in zip(nodes[1:], buses[1:], strict=True):
        shards[0].client.execute_command("CLUSTER", "MEET", "127.0.0.1", node.port, bus)

    def seen_by_all(text):
        return all(text in str(node.client.execute_command("CLUSTER", "INFO")) for node in nodes)

    wait_for(lambda: seen_by_all("cluster_state:ok"))
    replica.client.execute_command(
        "CLUSTER", "REPLICATE", shards[0].client.execute_command("CLUSTER", "MYID")
    )
    streams = [f"tenant{number}" for number in range(8)]
    url = f"redis+cluster://127.0.0.1:{shards[0].port},127.0.0.1:{shards[1].port}"

    with Detector(Settings(store=url, streams=streams)) as detector:
        batches = {stream: check_that_all_works(detector, stream).batch_id for stream in streams}
        assert all(shard.client.keys("mailflock:*:mails") for shard in shards)
        wait_for(lambda: replica.client.dbsize() == shards[0].client.dbsize())
        wait_for(lambda: all("slave" in node.client.execute_command("CLUSTER", "NODES") for node in nodes))
        shards[0].kill()
        for stream, batch_id in batches.items():
            found = once_it_can(detector, copy(1, 2), stream=stream, idempotency_key="k")
            assert (found.batch_id, found.batch_size, found.action) == (batch_id, 3, "hold")
    with pytest.raises(InputError, match="part of a cluster"):
        Detector(Settings(store=f"redis://127.0.0.1:{shards[1].port}"))


def test_tls_works_with_a_trusted_certificate_and_with_no_other(start, tmp_path):
    key, certificate = tmp_path / "key.pem", tmp_path / "certificate.pem"
    request = "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=test -addext subjectAltName=IP:127.0.0.1"
    subprocess.run([*request.split(), "-keyout", key, "-out", certificate], check=True, capture_output=True)
    files = (f"tls-cert-file {certificate}", f"tls-key-file {key}", "tls-auth-clients no")
    node = start("port 0", "tls-port {port}", *files, ssl=True, ssl_ca_certs=str(certificate))
    with Detector(Settings(store=f"rediss://127.0.0.1:{node.port}?ssl_ca_certs={certificate}")) as detector:
        check_that_all_works(detector)
        assert detector.submit(note(1)).new_batch
    with pytest.raises(StoreError, match="certificate verify failed"):
        Detector(Settings(store=f"rediss://127.0.0.1:{node.port}"))


@pytest.mark.parametrize(
    ("url", "cause"),
    [
        ("redis+sentinel://127.0.0.1:1", "master's name"),
        ("redis://127.0.0.1:1,127.0.0.1:2", "several hosts"),
        ("redis+ring://127.0.0.1:1", "sentinel:// or cluster://"),
        ("redis://127.0.0.1:1/mail", "number of a database"),
        ("redis://127.0.0.1:1?colour=red", "colour"),
    ],
)
def test_a_wrong_url_is_named(url, cause):
    with pytest.raises(InputError, match=cause):
        Detector(Settings(store=url))


@pytest.mark.parametrize(
    "url", ["redis+sentinel://:secret@127.0.0.1:{}/mail", "redis+cluster://:secret@127.0.0.1:{}"]
)
def test_servers_that_cannot_be_reached_are_named_without_the_password(url):
    port = free_port()
    with pytest.raises(StoreError, match=f"at 127.0.0.1:{port}") as raised:
        Detector(Settings(store=url.format(port)))
    assert "secret" not in str(raised.value)
