"""Runs every experiment, and writes the results into the page."""

import platform
import sys
from pathlib import Path
from time import process_time
from typing import Annotated

import typer

from mailflock.errors import InputError
from replication import aminer, claims, mail_runs, mail_sets, plots, tables
from replication.page import filled
from replication.results import Results


def main(
    corpus: Annotated[Path, typer.Argument(metavar="CORPUS", exists=True, file_okay=False)],
    page: Annotated[Path, typer.Option(exists=True, dir_okay=False, help="The page to write into.")],
    splits: Annotated[int, typer.Option(min=2, help="How many random splits of each data set.")] = 16,
) -> None:
    blocks, streams, results = aminer.read_blocks(corpus), mail_sets.training_streams(corpus), Results()
    for seed in range(splits):
        mail_runs.run(mail_sets.split(streams, seed), seed, results)
        aminer.run(blocks, seed, results)
        print(f"Split {seed + 1} of {splits} is done, after {process_time():.0f} s of CPU", file=sys.stderr)
    plots.draw(results, page.with_suffix(""))
    mails, machine = sum(map(len, streams)), f"{_processor()}, Python {platform.python_version()}"
    parts = {
        "run": f"This run: {splits} splits, {mails:,} mails and {len(blocks)} AMiner blocks, in "
        f"{process_time() / 60:.1f} minutes of CPU on one core ({machine}).",
        "verdicts": claims.verdicts(results),
        **{f"loss {size}": tables.losses(results, size) for size in mail_runs.SIZES},
        "loss split": tables.loss_split(results, mail_sets.SET_SIZE),
        "decoding times": tables.decoding_times(results),
        "purity": tables.purities(results),
    }
    print("\n\n".join(parts.values()))
    page.write_text(filled(page.read_text(encoding="utf-8"), parts), encoding="utf-8")


def _processor() -> str:
    listing = Path("/proc/cpuinfo")
    lines = listing.read_text().splitlines() if listing.exists() else []
    names = (line.partition(":")[2].strip() for line in lines if line.startswith("model name"))
    return next(names, platform.machine())


try:
    typer.run(main)
except InputError as error:
    sys.exit(f"experiments: {error}")
