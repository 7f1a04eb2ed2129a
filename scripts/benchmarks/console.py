"""How long the console's pages take on a full window of the default size, over HTTP."""

import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from datetime import UTC, datetime, timedelta
from itertools import count, cycle, islice
from pathlib import Path
from random import Random

import httpx

from benchmarks.scale import _redis, personal_mails
from mailflock import Detector, Envelope, InputError, Settings
from mailflock.admission import admit
from mailflock.demo.campaigns import CAMPAIGNS
from mailflock.made_up.mailer import Mailer
from mailflock.settings import DEFAULT_STREAM
from mailflock.submission import Submission, read_in_groups

_REQUESTS = 9
_VERDICTS = 50


def page_times(paths: Sequence[str]) -> Iterator[tuple[str, dict[str, list[float]]]]:
    """For each store, the milliseconds of each request for each page."""
    with tempfile.TemporaryDirectory() as folder, _redis() as (redis_url, _):
        stores = {"SQLite": f"sqlite:///{folder}/window.db", "Redis": redis_url}
        fill(list(stores.values()), paths)
        for name, store in stores.items():
            with _service(store) as client:
                yield name, measure(client, Path(paths[0]).read_bytes())


def fill(stores: Sequence[str], paths: Sequence[str]) -> None:
    """Each mail is read once for all the stores."""
    settings = Settings()
    with ExitStack() as stack:
        detectors = [stack.enter_context(Detector(Settings(store=store))) for store in stores]
        submissions = islice(_submissions(paths, settings.window_size), settings.window_size)
        for reading in read_in_groups(submissions, settings.max_mail_bytes):
            if isinstance(reading, InputError):
                raise reading
            for detector in detectors:
                admit(reading, detector.stream(DEFAULT_STREAM), detector.model, settings)


def _submissions(paths: Sequence[str], most: int) -> Iterator[Submission]:
    """A third each: real mail over and over, personal mail, and one huge campaign. The first is imported."""
    chance, real, personal = Random(0), cycle(paths), personal_mails(most)
    mailer = Mailer(chance, CAMPAIGNS[0].parts, frame_elements=20)
    received_at: datetime | None = datetime.now(UTC) - timedelta(days=1)
    for number in count():
        campaign = mailer.write(chance, CAMPAIGNS[0].draft(chance))
        for raw in (Path(next(real)).read_bytes(), next(personal), campaign):
            envelope = Envelope(
                client_address=f"198.51.100.{number % 256}", queue_id=f"{chance.getrandbits(48):X}"
            )
            yield Submission(raw, envelope, received_at)
            received_at = None


def measure(client: httpx.Client, mail: bytes) -> dict[str, list[float]]:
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


@contextmanager
def _service(store: str) -> Iterator[httpx.Client]:
    command = [sys.executable, "-m", "mailflock", "serve", "--port", "0", "--store", store]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as server:
        try:
            found = (re.search(r"listening on (http\S+)", line) for line in server.stderr or ())
            address = next(filter(None, found))[1]
            with httpx.Client(
                base_url=address, headers={"Origin": address}, timeout=60, trust_env=False
            ) as client:
                yield client
        finally:
            server.terminate()
