"""Planned failovers under load: what is acknowledged and lost, and how soon posts work again."""

import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from itertools import islice
from pathlib import Path
from random import Random
from statistics import median
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import redis

from benchmarks import invented, servers
from benchmarks.corpus import Corpus
from benchmarks.network import free_port
from benchmarks.targets import Targets, heading, row

_FAILOVERS, _CLIENTS, _SENTINELS = 20, 2, 3
_SECONDS, _VERDICT_PAUSE = 5, 0.1


class Failover(NamedTuple):
    mails: int
    lost_mails: int
    verdicts: int
    lost_verdicts: int
    refused_verdicts: int
    recovery: float
    """Seconds from when the new master was named until the last post that failed or was lost."""


def run(_: Corpus, targets: Targets) -> None:
    found = [one_failover() for _ in range(_FAILOVERS)]
    heading("Of one failover", *Failover._fields)
    for name, pick in (("Median", median), ("Most", max), ("In all", sum)):
        row(name, *(f"{pick(column):.4g}" for column in zip(*found, strict=True)))
    targets.at_most("acknowledged verdicts lost", sum(each.lost_verdicts for each in found), 0)
    targets.at_most("seconds until posts work again", max(each.recovery for each in found), 2)


def one_failover() -> Failover:
    """Fails over once, while two clients post and an operator gives ten verdicts a second."""
    with (
        _watched_redis() as (url, sentinel),
        servers.service(url) as server,
        server.admin(30) as client,
        ThreadPoolExecutor(_CLIENTS + 1) as pool,
    ):
        mails = list(islice(invented.varied(1), 3000))
        batches = list({client.post("/v1/mails", content=each).json()["batch_id"] for each in mails[:150]})
        done, before = threading.Event(), _master(sentinel)

        def post(seed: int) -> list[tuple[float, str | None]]:
            answers, chance = [], Random(seed)
            while not done.is_set():
                answer = client.post("/v1/mails", content=chance.choice(mails))
                answers.append((time.monotonic(), answer.json().get("mail_id")))
            return answers

        def judge() -> dict[str, int]:
            due = (each for each in batches if not done.wait(_VERDICT_PAUSE))
            return {
                each: client.put(f"/v1/batches/{each}/verdict", json={"action": "hold"}).status_code
                for each in due
            }

        posting, judging = [pool.submit(post, seed) for seed in range(_CLIENTS)], pool.submit(judge)
        try:
            time.sleep(1)
            sentinel.execute_command("SENTINEL FAILOVER", "mail")
            _wait_until(lambda: _master(sentinel) != before)
            named = time.monotonic()
            time.sleep(_SECONDS)
        finally:
            done.set()
        answers, verdicts = [each for job in posting for each in job.result()], judging.result()
        with servers.service(f"redis://127.0.0.1:{_master(sentinel)}") as direct, direct.admin() as client:
            standing = {each["batch_id"] for each in client.get("/v1/verdicts?limit=1000").json()["items"]}
            failed = [
                (at, mail)
                for at, mail in answers
                if not mail or not client.get(f"/v1/mails/{mail}").is_success
            ]
    given = {each for each, status in verdicts.items() if status == 200}
    return Failover(
        mails=sum(bool(mail) for _, mail in answers),
        lost_mails=sum(bool(mail) for _, mail in failed),
        verdicts=len(given),
        lost_verdicts=len(given - standing),
        refused_verdicts=len(verdicts) - len(given),
        recovery=max([0, *(at - named for at, _ in failed)]),
    )


@contextmanager
def _watched_redis() -> Iterator[tuple[str, Any]]:
    """Starts a master, a replica and Sentinels. Gives the store's URL and a client of the first Sentinel."""
    with ExitStack() as stack:
        master = stack.enter_context(servers.redis_server("--repl-diskless-sync-delay", "0"))
        replica = stack.enter_context(servers.redis_server("--replicaof", "127.0.0.1", str(master.port)))
        with replica.client() as client:
            _wait_until(lambda: client.info()["master_link_status"] == "up")
        folder, ports = stack.enter_context(TemporaryDirectory()), [free_port() for _ in range(_SENTINELS)]
        for port in ports:
            (file := Path(folder, f"{port}.conf")).write_text(
                f"bind 127.0.0.1\nport {port}\nsentinel monitor mail 127.0.0.1 {master.port} 2\n"
            )
            stack.enter_context(servers.running(["redis-server", str(file), "--sentinel"], port))
        sentinel: Any = stack.enter_context(redis.Redis("127.0.0.1", ports[0], decode_responses=True))
        _wait_until(
            lambda: any(each["master-link-status"] == "ok" for each in sentinel.sentinel_slaves("mail"))
        )
        yield f"redis+sentinel://{','.join(f'127.0.0.1:{port}' for port in ports[::-1])}/mail", sentinel


def _master(sentinel: Any) -> int:
    return int(sentinel.execute_command("SENTINEL GET-MASTER-ADDR-BY-NAME", "mail")[1])


def _wait_until(condition: Callable[[], bool]) -> None:
    deadline = time.monotonic() + 30
    while not condition():
        if time.monotonic() > deadline:
            raise TimeoutError("Redis or its Sentinels did not get there")
        time.sleep(0.01)
