"""How long the console's pages take on a full window of the default size, over HTTP."""

import tempfile
import time
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime, timedelta
from itertools import cycle, islice
from random import Random
from statistics import median

import httpx

from benchmarks import invented, servers
from benchmarks.corpus import Corpus
from benchmarks.targets import Targets, heading, row
from mailflock.detector import Detector
from mailflock.errors import StoreError
from mailflock.settings.loading import Settings
from mailflock.store.submission import Submission

_REQUESTS = 9
_VERDICTS = 50


def run(corpus: Corpus, targets: Targets) -> None:
    mails, times = corpus.mails("trec-long"), {}
    with tempfile.TemporaryDirectory() as folder, servers.redis_server() as redis:
        stores = {"SQLite": f"sqlite:///{folder}/window.db", "Redis": redis.url}
        for name, store in stores.items():
            _fill(store, mails)
            with servers.service(store) as server, server.admin() as client:
                times[name] = _page_times(client, mails[0])
    heading("Page: median (slowest)", *stores)
    for page in times["Redis"]:
        row(page, *(f"{median(each[page]):.0f} ms ({max(each[page]):.0f})" for each in times.values()))
    for name, pages in times.items():
        targets.at_most(f"the slowest page on {name}, in ms,", max(map(median, pages.values())), 300)


def _fill(store: str, mails: Sequence[bytes]) -> None:
    with Detector(settings := Settings(store=store)) as detector:
        for _, outcome in detector.submit_all(islice(_submissions(mails), settings.window_size)):
            if isinstance(outcome, StoreError):
                raise outcome
        # A running service indexes mail for search as it comes, so it has no such backlog.
        detector.sweep()


def _submissions(mails: Sequence[bytes]) -> Iterator[Submission]:
    """Yields real mail, varied mail and one huge campaign in turn. The first mail is an imported one."""
    chance = Random(0)
    received_at: datetime | None = datetime.now(UTC) - timedelta(days=1)
    for three in zip(cycle(mails), invented.varied(1), invented.of_one_campaign()):
        for raw in three:
            yield Submission(raw, invented.envelope(chance), received_at)
            received_at = None


def _page_times(client: httpx.Client, mail: bytes) -> dict[str, list[float]]:
    def timed(path: str, content: bytes | None = None) -> list[float]:
        times = []
        for _ in range(_REQUESTS):
            start = time.perf_counter()
            client.request("POST" if content else "GET", path, content=content).raise_for_status()
            times.append(1000 * (time.perf_counter() - start))
        return times

    batches = [
        each["batch_id"] for each in client.get("/v1/batches", params={"limit": _VERDICTS}).json()["items"]
    ]
    for batch in batches:
        client.put(f"/v1/batches/{batch}/verdict", json={"action": "hold"}).raise_for_status()
    member = client.get(f"/v1/batches/{batches[1]}/mails").json()["items"][-1]
    pages = {
        "overview, after an import": "/",
        **{name: f"/{name}" for name in ("batches", "verdicts", "alerts", "audit", "model")},
        "largest batch": f"/batches/{batches[0]}",
        "largest batch, with a preview": f"/batches/{batches[0]}?action=reject",
        "largest batch, filtered in vain": f"/batches/{batches[0]}?q=nowhere",
        "second largest batch": f"/batches/{batches[1]}",
        "choice of a merge": f"/batches/{batches[1]}/merge",
        "merge": f"/batches/{batches[1]}/merge?into={batches[0]}",
        "mail": f"/mails/{member['mail_id']}",
        "search for a queue id": f"/search?q={member['queue_id']}",
        "search for a word": "/search?q=parcel",
        "search in vain": "/search?q=nowhere.example",
    }
    times = {name: timed(path) for name, path in pages.items()} | {"dropped mail": timed("/drop", mail)}
    # These push the imported mail out of the window.
    for _ in range(100):
        client.post("/v1/mails", content=mail).raise_for_status()
    return times | {"overview": timed("/")}
