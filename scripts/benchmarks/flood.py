"""Three workers and a distant Redis, when all the mail is of one campaign."""

import json
import smtplib
from collections import Counter
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from itertools import cycle, islice
from statistics import median
from time import perf_counter

from benchmarks import servers
from benchmarks.clients import Route
from benchmarks.corpus import Corpus, scanned
from benchmarks.distance import far_redis
from benchmarks.milter.postfix import on_the_wire, private_postfix, what_is_missing
from benchmarks.targets import Targets, heading, row

_WORKERS, _CONNECTIONS, _COPIES = 3, 150, 1500
_POSTERS, _ROUNDS = 48, 3
_STREAMS = ("dev-trec", "dev-list-2022")
# The network is private, so no port is taken.
_SMTP, _MILTER = 2526, "inet:127.0.0.1:8424"


def run(corpus: Corpus, targets: Targets) -> None:
    if missing := what_is_missing():
        raise SystemExit(f"the flood goes through Postfix, which needs {missing}")
    heading("Stream", "Copies", "Escaped with no load", "In a flood", "With Redis full")
    campaigns, escaped = {stream: _largest_batch(corpus, stream) for stream in _STREAMS}, {}
    for stream, copies in campaigns.items():
        flood = list(islice(cycle(copies), _COPIES))
        escaped[stream] = (_escapes_with_no_load(flood), *_escapes(flood))
        row(stream, f"{_COPIES:,}", *map(str, escaped[stream]))
    heading("Stream", "Mails a second", "Of one batch", "Ratio", "Redis's CPU a mail", "Of one batch")
    ratios = {}
    for stream, copies in campaigns.items():
        supplies = (mails := corpus.mails(stream)), list(islice(cycle(copies), len(mails)))
        rounds = [(*_rate(supplies[0]), *_rate(supplies[1])) for _ in range(_ROUNDS)]
        varied, in_redis, hot, hot_in_redis = map(median, zip(*rounds, strict=True))
        ratios[stream] = median(each[2] / each[0] for each in rounds)
        cells = (
            f"{varied:.0f}",
            f"{hot:.0f}",
            f"{ratios[stream]:.2f}",
            f"{in_redis:.2f} ms",
            f"{hot_in_redis:.2f} ms",
        )
        row(stream, *cells)
    for stream in _STREAMS:
        unloaded, *loaded = escaped[stream]
        targets.at_most(f"the copies from {stream} that escape only under load", max(loaded) - unloaded, 0)
        targets.at_least(f"the ratio of one batch on {stream}", ratios[stream], 0.9)


def _largest_batch(corpus: Corpus, stream: str) -> list[bytes]:
    """Returns the mails of the largest batch that a scan finds."""
    mails, batches = corpus.mails(stream), scanned(corpus.paths(stream))
    ((largest, _),) = Counter(batches).most_common(1)
    return [mail for mail, batch in zip(mails, batches, strict=True) if batch == largest]


@contextmanager
def _workers(**settings: object) -> Iterator[tuple[servers.Server, servers.Redis]]:
    with (
        servers.redis_server() as store,
        far_redis(store.port) as url,
        servers.service(url, workers=_WORKERS, **settings) as server,
    ):
        # Until all have started, the first would get every connection.
        Route(server.port, "/v1/mails?dry_run=true").post_all([b"From: a@example.org\n\n"] * 400, 1, rate=100)
        yield server, store


def _reject(server: servers.Server, copies: Sequence[bytes]) -> None:
    """Rejects the whole campaign, so that what follows measures the flood and not the matching."""
    answers = [json.loads(Route(server.port, "/v1/mails").post_once(each)) for each in dict.fromkeys(copies)]
    verdict = f"/v1/batches/{answers[-1]['batch_id']}/verdict"
    with server.admin() as client:
        client.put(verdict, json={"action": "reject"}).raise_for_status()


def _escapes_with_no_load(copies: Sequence[bytes]) -> int:
    with servers.service("memory") as server:
        _reject(server, copies)
        route = Route(server.port, "/v1/mails")
        return sum(json.loads(route.post_once(each))["action"] != "reject" for each in copies)


def _escapes(copies: Sequence[bytes]) -> tuple[int, int]:
    """Returns how many copies escape in a flood, and how many do with Redis full."""
    limits = f"default_process_limit = {2 * _CONNECTIONS}\nsmtpd_client_connection_count_limit = 0\n"
    with (
        private_postfix(limits, {_SMTP: f"-o smtpd_milters={_MILTER}"}) as postfix,
        postfix.network.entered(),
        _workers(milter=_MILTER) as (server, store),
    ):

        def send(numbers: range) -> int:
            with postfix.network.entered(), smtplib.SMTP("127.0.0.1", _SMTP, "example.org") as client:
                # None is a retry, as each has its own recipient.
                return sum(
                    _is_accepted(client, copies[at % _COPIES], f"to{at}@example.org") for at in numbers
                )

        def flood(numbers: range) -> int:
            with ThreadPoolExecutor(_CONNECTIONS) as pool:
                return sum(pool.map(send, [numbers[at::_CONNECTIONS] for at in range(_CONNECTIONS)]))

        _reject(server, copies)
        escaped = flood(range(_COPIES))
        with store.client() as client:
            client.config_set("maxmemory", 1)
        return escaped, flood(range(_COPIES, 2 * _COPIES))


def _is_accepted(client: smtplib.SMTP, mail: bytes, recipient: str) -> bool:
    try:
        client.sendmail("sender@example.org", [recipient], on_the_wire(mail))
    except smtplib.SMTPDataError as error:
        if error.smtp_code != 550:
            raise
        return False
    return True


def _rate(mails: Sequence[bytes]) -> tuple[float, float]:
    """Returns the single posts a second, and Redis's milliseconds for each."""
    with _workers() as (server, store):
        start, in_redis = perf_counter(), store.cpu_seconds()
        Route(server.port, "/v1/mails").post_all(mails, _POSTERS)
        return len(mails) / (perf_counter() - start), (store.cpu_seconds() - in_redis) * 1000 / len(mails)
