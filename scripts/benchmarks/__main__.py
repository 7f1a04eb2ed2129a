"""Prints each figure, and fails if one misses its target."""

from collections.abc import Callable
from enum import StrEnum
from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from benchmarks import (
    accuracy,
    attachments,
    calls,
    console,
    evidence,
    failover,
    flood,
    gateways,
    hostile,
    scale,
    speed,
    turnover,
)
from benchmarks.corpus import Corpus
from benchmarks.milter import delay
from benchmarks.targets import Targets

_PARTS: dict[str, Callable[[Corpus, Targets], None]] = {
    "accuracy": accuracy.run,
    "gateways": gateways.run,
    "evidence": evidence.run,
    "attachments": attachments.run,
    "calls": calls.run,
    "speed": speed.run,
    "milter": delay.run,
    "flood": flood.run,
    "failover": failover.run,
    "console": console.run,
    "hostile": hostile.run,
    "turnover": turnover.run,
    "lopsided": partial(scale.run, scale.LOPSIDED),
    "million": partial(scale.run, scale.MILLION),
}
Part = StrEnum("Part", list(_PARTS))  # type: ignore[misc]


def main(
    folder: Annotated[Path, typer.Argument(metavar="CORPUS", exists=True, file_okay=False)],
    only: Annotated[list[Part] | None, typer.Option(help="Run this part; may be repeated.")] = None,
) -> None:
    corpus, targets = Corpus(folder.resolve()), Targets()
    for part in only or Part:
        _PARTS[part](corpus, targets)
    raise typer.Exit(bool(targets.missed))


if __name__ == "__main__":
    typer.run(main)
