"""What attachments cost, usual and hostile ones, with the process that opens them counted in."""

import base64
import statistics
import time
from collections.abc import Callable
from contextlib import closing

from benchmarks import files, servers
from benchmarks.clients import Route
from benchmarks.corpus import Corpus
from benchmarks.hostile_mails import HOSTILE_FILES
from benchmarks.targets import Targets, heading, row
from mailflock.reading.limits import MAX_MAIL_BYTES, MAX_SANDBOX_BYTES

_POSTS = 100
_TEXT = "Please pay the sum below within thirty days of the date of this invoice. " * 25
_USUAL: dict[str, Callable[[str], bytes]] = {
    "A one-page PDF of text": lambda link: files.pdf(files.typed(_TEXT), link),
    "The same, with a QR code drawn on it": lambda link: files.pdf(
        files.typed(_TEXT) + files.drawn_code(link)
    ),
    "A QR code as a PNG": lambda link: files.saved(files.code(link)),
    "A Word file": lambda link: files.docx(f"<w:p><w:t>{_TEXT}</w:t></w:p>", link),
}
_HEAD = b"From: a@example.org\nContent-Type: application/octet-stream\nContent-Transfer-Encoding: base64\n\n"


def run(_: Corpus, targets: Targets) -> None:
    heading("Attachment", "CPU a mail", "First answer")
    costs = []
    for name, make in _USUAL.items():
        mails = [
            _HEAD + base64.encodebytes(make(f"https://pay.example/{each}")) for each in range(_POSTS + 1)
        ]
        with servers.service("memory") as server:
            route = Route(server.port, "/v1/mails")
            (first,), before = route.post_all(mails[:1], 1), server.cpu_seconds()
            route.post_all(mails[1:], 1)
            costs.append(1000 * (server.cpu_seconds() - before) / _POSTS)
        row(name, f"{costs[-1]:.0f} ms", f"{first:.0f} ms")
    targets.at_most("the dearest usual attachment, in ms,", max(costs), 30)

    heading("Hostile attachment", "Answer, one file", "Answer, 50 MB of them", "Worker's peak memory")
    slowest, memory = [], []
    for name, build in HOSTILE_FILES.items():
        rounds = [[_cost(build(size)) for _ in range(3)] for size in (1, MAX_MAIL_BYTES - 1000)]
        times = [statistics.median(seconds for seconds, _ in each) for each in rounds]
        memory.append(max(peak for each in rounds for _, peak in each))
        slowest += times
        row(name, *(f"{each:.2f} s" for each in times), f"{memory[-1] / 2**20:.0f} MB")
    targets.at_most("the slowest answer, in seconds,", max(slowest), 1)
    targets.at_most(
        "the worker's peak with the sandbox's limit, in GB,", (max(memory) + MAX_SANDBOX_BYTES) / 2**30, 1
    )


def _cost(raw: bytes) -> tuple[float, int]:
    """Returns the seconds from the last byte to the answer, and the worker's peak memory.

    Each post has a new service, as a worker remembers what it found in a file.
    """
    with servers.service("memory") as server, closing(Route(server.port, "").connect()) as link:
        link.request("POST", "/v1/mails", raw)
        sent = time.perf_counter()
        if (status := link.getresponse().status) != 200:
            raise OSError(f"the mail got {status}")
        return time.perf_counter() - sent, server.peak_bytes()
