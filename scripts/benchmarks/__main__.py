"""Prints each figure, and fails if one misses its target."""

from enum import StrEnum
from pathlib import Path
from statistics import median, quantiles
from typing import Annotated

import typer

from benchmarks import console, scale, speed
from benchmarks.corpus import Corpus, decoded_by_reference, scanned
from benchmarks.milter import delay, postfix
from mailflock.clustering.accuracy import Accuracy

_FLOOD = 50_000
_ROUNDS = 3


class Part(StrEnum):
    ACCURACY = "accuracy"
    SPEED = "speed"
    SCALE = "scale"
    MILTER = "milter"
    CONSOLE = "console"


def main(
    folder: Annotated[Path, typer.Argument(metavar="CORPUS", exists=True, file_okay=False)],
    rspamd: Annotated[str | None, typer.Option(metavar="COMMAND", help="The rspamd harness.")] = None,
    only: Annotated[Part | None, typer.Option(help="Run one part.")] = None,
) -> None:
    corpus, met = Corpus(folder), []
    if only in (None, Part.ACCURACY):
        met += _accuracy(corpus)
    if only in (None, Part.SPEED):
        met += _speed(corpus, rspamd)
    if only in (None, Part.SCALE):
        met += _scale(corpus)
    if only in (None, Part.MILTER):
        met += _milter(corpus)
    if only in (None, Part.CONSOLE):
        met += _console(corpus)
    raise typer.Exit(not all(met))


def _accuracy(corpus: Corpus) -> list[bool]:
    paths = corpus.paths("dev-trec")
    indexed = _shown("dev-trec", corpus.accuracy("dev-trec", scanned(paths)))
    reference = _shown("dev-trec, Algorithm 1", corpus.accuracy("dev-trec", decoded_by_reference(paths)))
    at_the_end = scanned(corpus.paths("trec-long"))[-len(paths) :]
    _shown("dev-trec, as the end of trec-long", corpus.accuracy("dev-trec", at_the_end))
    _shown("dev-list-2022", corpus.accuracy("dev-list-2022", scanned(corpus.paths("dev-list-2022"))))
    return [_at_most("B³ F1 lost to the index", reference.b3_f1 - indexed.b3_f1, 0.005)]


def _speed(corpus: Corpus, harness: str | None) -> list[bool]:
    """In alternating rounds, as a shared machine's speed drifts."""
    list_file, ratios, peaks = corpus.list_file("trec-long"), [], []
    for _ in range(_ROUNDS):
        ours, megabytes = speed.scan_cost(list_file)
        peaks.append(megabytes)
        print(f"scan on trec-long: {ours:.2f} ms of CPU a mail")
        if harness:
            theirs = speed.rspamd_cost(harness, list_file)
            ratios.append(ours / theirs)
            print(f"rspamd on trec-long: {theirs:.2f} ms of CPU a mail")
    met = [_at_most("scan's peak memory in MB", max(peaks), 400)]
    if not harness:
        print("rspamd was not measured: give --rspamd")
        return met
    return [*met, _at_most("scan's CPU over rspamd's, median", median(ratios), 1)]


def _scale(corpus: Corpus) -> list[bool]:
    paths = corpus.paths("dev-trec")
    batches, joined = scale.flooded(paths, _FLOOD)
    flooded = _shown(f"dev-trec among {_FLOOD:,} personal mails", corpus.accuracy("dev-trec", batches))
    print(f"of those personal mails, joined: {joined:.2%}")
    lost = corpus.accuracy("dev-trec", scanned(paths)).b3_f1 - flooded.b3_f1
    return [
        _at_most("B³ F1 lost to the flood", lost, 0.01),
        _at_most("bytes of Redis a lone mail", scale.redis_bytes_per_lone_mail(_FLOOD), 2000),
    ]


def _milter(corpus: Corpus) -> list[bool]:
    if missing := postfix.what_is_missing():
        print(f"the milter was not measured: it needs {missing}")
        return []
    met = []
    for name, over_tcp in (("TCP", True), ("a Unix socket", False)):
        times = delay.times(corpus.paths("dev-trec"), over_tcp=over_tcp)
        print(
            f"Postfix on dev-trec, median: {median(times.plain):.2f} ms alone,"
            f" {median(times.filtered):.2f} ms with the milter over {name};"
            f" added at the 99th percentile: {quantiles(times.added, n=100)[-1]:.1f} ms"
        )
        met.append(_at_most(f"ms added to the median mail over {name}", median(times.added), 5))
    return met


def _console(corpus: Corpus) -> list[bool]:
    met = []
    for store, pages in console.page_times(corpus.paths("trec-long")):
        for page, times in pages.items():
            print(f"{store}, {page}: median {median(times):.0f} ms, slowest {max(times):.0f} ms")
        met.append(
            _at_most(f"ms for the slowest page on {store}, median", max(map(median, pages.values())), 300)
        )
    return met


def _shown(name: str, found: Accuracy) -> Accuracy:
    shares = f"caught {found.caught:.1%}, personal joined {found.personal_joined:.2%}"
    print(f"{name}: B³ F1 {found.b3_f1:.4f}, {shares}")
    return found


def _at_most(name: str, value: float, target: float) -> bool:
    print(f"{name}: {value:.4g} ({'meets' if value <= target else 'MISSES'} the target of {target:g})")
    return value <= target


typer.run(main)
