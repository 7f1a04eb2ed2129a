"""A window that is flooded with personal mail of one header shape."""

import socket
import subprocess
import tempfile
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from itertools import islice
from pathlib import Path
from random import Random

import redis

from benchmarks.corpus import scanned
from mailflock import Detector, Envelope, Settings
from mailflock.made_up.language import Language, filled
from mailflock.made_up.mailer import Mailer
from mailflock.made_up.people import strangers

_MAILS_PER_PROVIDER = 500


def personal_mails(count: int) -> Iterator[bytes]:
    """All from one mail client, in plain text and HTML."""
    chance, language = Random(0), Language("english")
    client = Mailer(chance, "both", frame_elements=6)
    for start in range(0, count, _MAILS_PER_PROVIDER):
        yield from islice(strangers(chance, language, client), min(_MAILS_PER_PROVIDER, count - start))


def flooded(paths: Sequence[str], count: int) -> tuple[list[str | None], float]:
    """The batches of `paths` with personal mail mixed in, and the share of that which was joined."""
    places = set(Random(0).sample(range(len(paths) + count), len(paths)))
    real, invented = iter(paths), personal_mails(count)
    with tempfile.TemporaryDirectory() as folder:

        def written(number: int) -> str:
            Path(folder, f"{number}.eml").write_bytes(next(invented))
            return f"{folder}/{number}.eml"

        batches = scanned(next(real) if at in places else written(at) for at in range(len(paths) + count))
    sizes = Counter(batches)
    joined = sum(sizes[batch] > 1 for at, batch in enumerate(batches) if at not in places)
    return [batches[at] for at in sorted(places)], joined / count


def redis_bytes_per_lone_mail(count: int) -> float:
    """All that Redis grows by, divided by the number of batches, so that a joined mail saves nothing."""
    chance, batches = Random(0), 0
    with _redis() as (url, client), Detector(Settings(store=url)) as detector:
        before = client.info("memory")["used_memory"]
        for raw in personal_mails(count):
            envelope = Envelope(
                mail_from=filled(chance, "zzzzzzzz@zzzzzzzz.org"),
                recipients=(filled(chance, "zzzzzzzz@zzzzzzzz.org"),),
                client_address=f"198.51.100.{chance.randrange(256)}",
                queue_id=filled(chance, "FFFFFFFFFFFFFF"),
                server="mx1.mail.org",
            )
            batches += detector.submit(raw, envelope).new_batch
        return float(client.info("memory")["used_memory"] - before) / batches


@contextmanager
def _redis() -> Iterator[tuple[str, redis.Redis]]:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    with tempfile.TemporaryDirectory() as folder:
        command = ["redis-server", "--bind", "127.0.0.1", "--port", str(port), "--save", "", "--dir", folder]
        with subprocess.Popen(command, stdout=subprocess.DEVNULL) as server:
            try:
                client = redis.Redis("127.0.0.1", port)
                while server.poll() is None:
                    with suppress(redis.ConnectionError):
                        client.ping()
                        break
                    time.sleep(0.05)
                yield f"redis://127.0.0.1:{port}", client
            finally:
                server.terminate()
