"""Sends each mail to one Postfix twice: through the milter, and past it."""

import smtplib
import time
from collections.abc import Sequence
from statistics import median, quantiles

import httpx

from benchmarks import servers
from benchmarks.corpus import Corpus
from benchmarks.milter.postfix import on_the_wire, private_postfix, what_is_missing
from benchmarks.targets import Targets, heading, row

# The network is private, so no port is taken.
_PLAIN, _FILTERED, _MILTER = 2525, 2526, 8424
_SOCKETS = {"TCP": f"inet:127.0.0.1:{_MILTER}", "Unix": "unix:milter.sock"}


def run(corpus: Corpus, targets: Targets) -> None:
    if missing := what_is_missing():
        raise SystemExit(f"the milter is measured in Postfix, which needs {missing}")
    times = "Postfix alone", "With the milter", "Added, median", "Added, 99th percentile"
    heading("Socket", *times, "Worker's CPU", "Redis's CPU")
    medians = {}
    for name, address in _SOCKETS.items():
        plain, filtered, cpu = _times(corpus.mails("dev-trec"), address)
        added = [through - past for through, past in zip(filtered, plain, strict=True)]
        medians[name] = median(added)
        figures = median(plain), median(filtered), median(added), quantiles(added, n=100)[-1], *cpu
        row(name, *(f"{each:.1f} ms" for each in figures))
    for name, value in medians.items():
        targets.at_most(f"the time added over {name}, in ms,", value, 4)


def _times(mails: Sequence[bytes], address: str) -> tuple[list[float], list[float], list[float]]:
    """Returns the milliseconds of each mail past and through the milter, and those of CPU a mail.

    A new connection for each mail costs the milter most.
    """
    smtp = {_PLAIN: "", _FILTERED: f"-o smtpd_milters={address}"}
    with private_postfix("local_header_rewrite_clients =\n", smtp) as postfix, postfix.network.entered():
        listen = address.replace("unix:", f"unix:{postfix.folder}/queue/")
        with (
            servers.redis_server("--appendonly", "yes") as store,
            servers.service(store.url, milter=listen, milter_socket_group="postfix") as server,
        ):
            taken: dict[int, list[float]] = {_PLAIN: [], _FILTERED: []}
            before = {each: each.cpu_seconds() for each in (server, store)}
            for number, mail in enumerate(mails):
                raw = on_the_wire(mail)
                # Each goes first in turn, as the second meets a Postfix that is still busy with the first.
                for port in sorted(taken, reverse=bool(number % 2)):
                    taken[port].append(_send(port, raw, f"reader{number}@example.org"))
            cpu = [(each.cpu_seconds() - start) * 1000 / len(mails) for each, start in before.items()]
            _check_all_were_scanned(server, len(mails))
    return taken[_PLAIN], taken[_FILTERED], cpu


def _send(port: int, raw: bytes, recipient: str) -> float:
    started = time.perf_counter()
    with smtplib.SMTP("127.0.0.1", port, "client.example.org") as client:
        client.sendmail("sender@example.org", [recipient], raw)
        return (time.perf_counter() - started) * 1000


def _check_all_were_scanned(server: servers.Server, mails: int) -> None:
    metrics = httpx.get(f"{server.url}/metrics", trust_env=False).text
    if f'mailflock_window_mails{{stream="default"}} {mails}.0' not in metrics:
        raise RuntimeError(f"the milter did not scan all {mails:,} mails:\n{metrics}")
