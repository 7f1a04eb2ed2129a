"""Windows in Redis that are large or lopsided, against one of 10,000 varied mails."""

import time
from collections import Counter
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack
from functools import partial
from itertools import islice
from random import Random
from statistics import median
from typing import NamedTuple

from benchmarks import invented, servers
from benchmarks.clients import Route
from benchmarks.corpus import Corpus, scanned
from benchmarks.servers import Redis, Server
from benchmarks.speed import posting
from benchmarks.targets import Targets, heading, row
from mailflock.detector import Detector
from mailflock.settings.loading import Settings

_ROUNDS = 9
_MAILS_A_ROUND = 1000
_SEARCHES = (
    *("q=nowhere", "q=nowhere+at+all", "q=viagra", "q=re", "q=example.org", "q=example.org+re+nowhere"),
    *("link_domain=uwaterloo.ca", "recipient=nobody@example.org"),
)
_READS = (
    *(f"/v1/mails?{each}" for each in _SEARCHES),
    *(f"/v1/batches?limit=1000&sort={sort}" for sort in ("size", "growth", "time")),
    *("/v1/batches?subject=nowhere", "/v1/batches/{largest}/mails?limit=1000", "/metrics"),
    *("/", "/batches", "/batches/{largest}", "/batches/{largest}?q=nowhere", "/search?q=nowhere.example"),
)


class Filling(NamedTuple):
    name: str
    size: int
    supplies: list[Callable[[], Iterator[bytes]]]
    """Each fills an equal share, from a process of its own."""


_SMALL = Filling("varied", 10_000, [partial(invented.varied, 1)])
MILLION = [Filling("varied", 1_000_000, [partial(invented.varied, seed) for seed in (1, 2)])]
LOPSIDED = [
    Filling("of one batch", 100_000, [invented.of_one_campaign]),
    Filling("personal, with one header shape and footer", 100_000, [invented.of_one_shape]),
]


class Filled(NamedTuple):
    store: Redis
    server: Server
    sizes: Counter[str]
    """Of the made-up mail's batches."""
    real: list[str]
    """The batch of each mail of dev-trec."""
    bytes_a_mail: float


def run(fillings: list[Filling], corpus: Corpus, targets: Targets) -> None:
    real = corpus.mails("dev-trec")
    alone = corpus.accuracy("dev-trec", scanned(corpus.paths("dev-trec"))).b3_f1
    fillings = [_SMALL, *fillings]
    with ExitStack() as stack:
        windows = [_filled(stack, each, real) for each in fillings]
        waits = list(map(_longest_command, windows))
        searches = list(map(_searches, windows))
        costs = _costs(windows)
    columns = "CPU a mail", "Over the first", "Redis a mail", "dev-trec's B³ F1", "Longest command"
    heading("Window", "Alone", "Largest batch", *columns)
    checks = []
    for filling, window, wait, rounds in zip(fillings, windows, waits, costs, strict=True):
        name, sizes = f"{filling.size:,} {filling.name}", window.sizes
        b3_f1 = corpus.accuracy("dev-trec", window.real).b3_f1
        ratio = median(own / small for own, small in zip(rounds, costs[0], strict=True))
        shape = f"{list(sizes.values()).count(1) / sizes.total():.1%}", f"{max(sizes.values()):,}"
        cost = f"{median(rounds):.2f} ms", f"{ratio:.2f}", f"{window.bytes_a_mail:,.0f} B"
        row(name, *shape, *cost, f"{b3_f1:.3f}", f"{wait:.1f} ms")
        checks += [
            (f"the relative time a mail with {name}", ratio, 1.1),
            (f"bytes of Redis a mail with {name}", window.bytes_a_mail, 2048),
            (f"B³ F1 lost with {name}", alone - b3_f1, 0.01),
            (f"the longest command in ms with {name}", wait, 10),
        ]
    heading("Search", *(f"{each.size:,} {each.name}" for each in fillings))
    for query in _SEARCHES:
        row(query, *(f"{each[query][0]:.0f} ms, {each[query][1]:,} found" for each in searches))
    checks.append(("the slowest search in ms", max(ms for each in searches for ms, _ in each.values()), 200))
    for check in checks:
        targets.at_most(*check)


def _filled(stack: ExitStack, filling: Filling, real: list[bytes]) -> Filled:
    store = stack.enter_context(servers.redis_server())
    settings, empty = Settings(store=store.url, window_size=filling.size), store.used_bytes()
    share = filling.size // len(filling.supplies)
    with ProcessPoolExecutor(len(filling.supplies)) as pool:
        jobs = [
            pool.submit(_fill, settings, supply, share, [] if at else real)
            for at, supply in enumerate(filling.supplies)
        ]
        sizes = sum((job.result()[0] for job in jobs), Counter[str]())
    time.sleep(11)  # Until then, the latest mail is not indexed for search.
    with Detector(settings) as detector:
        detector.sweep()
    used = (store.used_bytes() - empty) / filling.size
    server = stack.enter_context(servers.service(store.url, window_size=filling.size))
    return Filled(store, server, sizes, jobs[0].result()[1], used)


def _fill(
    settings: Settings, supply: Callable[[], Iterator[bytes]], count: int, real: list[bytes]
) -> tuple[Counter[str], list[str]]:
    """Fills a window with the real mail spread among the rest, and returns the batches of both kinds."""
    places = set(Random(0).sample(range(count), len(real)))
    sources = supply(), iter(real)
    with Detector(settings) as detector:
        mails = (next(sources[at in places]) for at in range(count))
        batches = [each.batch_id for each in invented.submitted(detector, mails)]
    made_up = Counter(batch for at, batch in enumerate(batches) if at not in places)
    return made_up, [batches[at] for at in sorted(places)]


def _costs(windows: list[Filled]) -> list[list[float]]:
    """Returns each window's CPU a mail, in rounds in which all get the same new mails in bulk."""
    supplies = invented.varied(3), invented.of_one_campaign()
    costs: list[list[float]] = [[] for _ in windows]
    for _ in range(_ROUNDS):
        mails = [*islice(supplies[0], _MAILS_A_ROUND * 4 // 5), *islice(supplies[1], _MAILS_A_ROUND // 5)]
        for window, rounds in zip(windows, costs, strict=True):
            route = Route(window.server.port, "/v1/mails/bulk")
            rounds.append(posting(route, window.server, window.store, mails).cpu_ms)
    return costs


def _searches(window: Filled) -> dict[str, tuple[float, int]]:
    """Returns each search's median milliseconds of five, and how many mails it finds."""
    found = {}
    with window.server.admin() as client:
        for query in _SEARCHES:
            answers = [client.get(f"/v1/mails?{query}").raise_for_status() for _ in range(5)]
            found[query] = (
                1000 * median(each.elapsed.total_seconds() for each in answers),
                answers[0].json()["total"],
            )
    return found


def _longest_command(window: Filled) -> float:
    """Returns the most milliseconds in Redis's own log, while the API and the console list and search."""
    largest = window.sizes.most_common(1)[0][0]
    with (
        window.store.client() as store,
        window.server.admin() as client,
    ):
        store.config_set("slowlog-max-len", 100_000)
        store.config_set("slowlog-log-slower-than", 100)
        store.slowlog_reset()
        for path in _READS:
            client.get(path.format(largest=largest)).raise_for_status()
        store.config_set("slowlog-log-slower-than", -1)
        return float(max(each["duration"] for each in store.slowlog_get(100_000))) / 1000
