"""`mailflock train`."""

import math
import os
from collections.abc import Callable
from enum import StrEnum
from importlib.util import find_spec
from pathlib import Path
from typing import Annotated

import typer

from mailflock.cli.terminal import counted, say
from mailflock.errors import InputError
from mailflock.model_file import save_model
from mailflock.training.labels import MailFolder, read_labels


class Method(StrEnum):
    SSVM_SEQUENTIAL = "ssvm-sequential"


def train(
    mails: Annotated[
        list[Path],
        typer.Option(metavar="DIR", help="The labelled mails are anywhere under this. Repeatable."),
    ],
    labels: Annotated[
        list[Path], typer.Option(metavar="FILE", help="A table of mail and batch. Repeat it for each stream.")
    ],
    out: Annotated[Path, typer.Option(metavar="FILE", help="Where to write the model.")],
    method: Annotated[Method, typer.Option(help="The trainer.")] = Method.SSVM_SEQUENTIAL,
    c: Annotated[
        float | None,
        typer.Option(
            "--c", help="The SVM's C: higher fits the labels more closely.", show_default="500/mails"
        ),
    ] = None,
    seed: Annotated[int, typer.Option(min=0, help="The same seed gives the same model.")] = 0,
) -> None:
    """Learn a model from labelled mail."""
    if not find_spec("cvxpy"):
        raise InputError('training needs cvxpy: in a clone of mailflock, run pip install ".[train]"')
    if c is not None and not 0 < c < math.inf:
        raise InputError(f"--c must be a positive number, not {c}")
    if out.is_dir() or not os.access(out.resolve().parent, os.W_OK):
        raise InputError(f"cannot write the model {out}: name a file in a folder that you can write to")
    folder = MailFolder(*mails)
    labelled = [read_labels(path, folder) for path in labels]

    from rich.console import Console
    from rich.progress import BarColumn, Progress, TimeElapsedColumn

    from mailflock.training import streams, trainer

    columns = ("{task.description}", BarColumn(), TimeElapsedColumn())
    with Progress(*columns, console=Console(stderr=True)) as progress:

        def stage(name: str, steps: int | None) -> Callable[[], object]:
            task = progress.add_task(name, total=steps)
            return lambda: progress.advance(task)

        total = sum(map(len, labelled))
        advance = stage("Reading the mails", total)
        model = trainer.train([streams.read_stream(each, advance) for each in labelled], c, seed, stage)
    save_model(model, out)
    say(f"Wrote {out}, trained with {method} on {counted(total, 'mail', 'mails')}.")
