"""Real Sentinels, a real cluster and real TLS, all on loopback."""

import re
import shutil
import signal
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import pytest
import redis

from benchmarks.failover import one_failover
from benchmarks.servers import running
from made_up import copy, fingerprint, note
from mailflock.detector import Detector
from mailflock.engine.ids import stored_id
from mailflock.errors import InputError, StoreError
from mailflock.settings.loading import Settings
from servers import RedisServer, free_port, run, wait_for
from windows import check_invariants, give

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
    give(detector, first.batch_id, "hold")
    second = detector.submit(copy(1, 1), stream=stream)
    assert (second.batch_id, second.batch_size, second.action) == (first.batch_id, 2, "hold")
    assert detector.stream(stream).window.count_between([b"a", b"b"]) == [2]
    check_invariants(detector.stream(stream), fingerprint(copy(1, 0)).keys)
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
        check_invariants(detector.stream("default"))
    assert "db2" in replica.client.info("keyspace")
    with pytest.raises(InputError, match="is a Sentinel"):
        Detector(Settings(store=f"redis://:other-password@127.0.0.1:{sentinel.port}"))


@pytest.mark.usefixtures("_redis_installed")
def test_a_planned_failover_under_load_loses_no_acknowledged_verdict():
    found = one_failover()
    assert (found.verdicts > 5, found.lost_verdicts, found.lost_mails < found.mails / 2) == (True, 0, True)


def test_a_verdict_that_no_replica_confirms_is_said_not_to_be_safe(start, serve):
    master = start()
    replica = start(f"replicaof 127.0.0.1 {master.port}")
    wait_for(lambda: master.client.info().get("slave0", {}).get("state") == "online")
    service = serve("--store", f"redis://127.0.0.1:{master.port}")
    path = f"/v1/batches/{service.submit(copy(1, 0))['batch_id']}/verdict"
    assert service.put(path, json={"action": "hold"}).status_code == 200
    assert replica.client.hexists("mailflock:{default}:records", b"pin:" + stored_id(path.split("/")[3]))
    replica.process.send_signal(signal.SIGSTOP)
    answer = service.put(path, json={"action": "reject"})
    assert (answer.status_code, "not yet safe" in answer.text) == (503, True)
    assert service.submit(copy(1, 1))["action"] == "reject"


def test_an_address_that_moves_to_a_new_master_is_followed(start, serve, tmp_path):
    if not shutil.which("nginx"):
        pytest.skip("needs nginx on the PATH")
    old, port = start(), free_port()
    new = start(f"replicaof 127.0.0.1 {old.port}")
    wait_for(lambda: new.client.info()["master_link_status"] == "up")

    def lead_to(node):
        (tmp_path / "nginx.conf").write_text(
            "load_module /usr/lib/nginx/modules/ngx_stream_module.so;"
            f"daemon off; pid {tmp_path}/pid; error_log {tmp_path}/log; events {{}}"
            f"stream {{ server {{ listen 127.0.0.1:{port}; proxy_pass 127.0.0.1:{node.port}; }} }}"
        )

    lead_to(old)
    with running(["nginx", "-e", "stderr", "-c", str(tmp_path / "nginx.conf")], port) as proxy:
        service = serve("--store", f"redis://127.0.0.1:{port}")
        service.submit(copy(1, 0))
        wait_for(lambda: new.client.hlen("mailflock:{default}:mails"))
        new.client.replicaof("NO", "ONE")
        lead_to(new)
        proxy.send_signal(signal.SIGHUP)  # Open connections stay with the old one.
        wait_for(lambda: redis.Redis("127.0.0.1", port).info()["tcp_port"] == new.port)
        old.client.replicaof("127.0.0.1", new.port)
        wait_for(lambda: service.post("/v1/mails", content=copy(1, 1)).is_success)
        assert service.submit(copy(1, 2))["batch_size"] == 3
        service.stop()


def test_valkey_works_as_redis_does(tmp_path):
    if not shutil.which("valkey-server"):
        pytest.skip("needs valkey-server on the PATH")
    server = RedisServer(tmp_path, program="valkey-server")
    server.start()
    try:
        with Detector(Settings(store=server.url, window_size=3)) as detector:
            batch = check_that_all_works(detector).batch_id
            for number in range(4):
                detector.submit(note(number))
            detector.sweep()
            assert (detector.submit(copy(1, 2)).batch_id, detector.store.risks()) == (batch, {})
    finally:
        server.kill()


def test_a_redis_whose_info_leaves_things_out_is_used_all_the_same(start):
    # LOLWUT answers with text too, so under that name it is an INFO that tells nothing.
    node = start('rename-command INFO ""', "rename-command LOLWUT INFO")
    assert node.client.info().keys().isdisjoint({"maxmemory_policy", "redis_version", "aof_enabled"})
    with Detector(Settings(store=f"redis://127.0.0.1:{node.port}")) as detector:
        check_that_all_works(detector)
        assert detector.store.risks() == {}
        assert detector.stream("default").now == pytest.approx(node.client.time()[0], abs=60)


def test_the_documented_permissions_are_enough(start, serve):
    page = (Path(__file__).parents[2] / "docs/redis.md").read_text()
    node = start(
        re.search(r"^user mailflock .*", page, re.MULTILINE)[0], "requirepass other", password="other"
    )
    service = serve(
        "--store", f"redis://mailflock:PASSWORD@127.0.0.1:{node.port}/1", window_size=2, window_age="1s"
    )
    batch = [service.submit(copy(1, number)) for number in range(4)][-1]["batch_id"]
    service.put(f"/v1/batches/{batch}/verdict", json={"action": "hold"}).raise_for_status()
    wait_for(lambda: service.metric('mailflock_window_mails{stream="default"}') == 0)
    assert (service.get("/").status_code, service.submit(copy(1, 5))["action"]) == (200, "hold")
    assert "ERROR" not in service.log


def test_a_wrong_setting_stops_the_milter_from_starting_and_an_outage_does_not(start, serve):
    plain = start("user limited on >secret ~* +@all -info", "user reader on >secret ~* +@all -@scripting")
    cluster = start(
        "cluster-enabled yes", f"cluster-port {free_port()}", "requirepass right", password="right"
    )
    sentinel = start(f"sentinel monitor mail 127.0.0.1 {plain.port} 1", sentinel=True)
    for url, cause in (
        (f"redis+cluster://:wrong@127.0.0.1:{cluster.port}", "password"),
        (f"redis+cluster://127.0.0.1:{plain.port}", "[Cc]luster mode"),
        (f"redis+sentinel://127.0.0.1:{sentinel.port}/wrong", "No such master"),
        (f"rediss://127.0.0.1:{plain.port}?ssl_ca_certs=/nowhere.pem", "nowhere.pem"),
        (f"redis://limited:secret@127.0.0.1:{plain.port}", "info"),
        (f"redis://reader:secret@127.0.0.1:{plain.port}", "evalsha"),
    ):
        done = run("serve", "--port", 0, "--milter", "127.0.0.1:0", "--store", url)
        assert (done.returncode, bool(re.search(cause, done.stderr))) == (1, True), done.stderr
    for url in (f"redis+cluster://127.0.0.1:{free_port()}", f"redis+sentinel://127.0.0.1:{free_port()}/mail"):
        assert "starting without the store" in serve("--milter", "127.0.0.1:0", "--store", url).log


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
