"""`mailflock train`."""

import math
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from mailflock.cli.terminal import say
from mailflock.display import counted
from mailflock.errors import InputError
from mailflock.learning.training.options import (
    C_TIMES_MAILS,
    LARGEST_SET,
    MOST_PAIRS,
    SET_SIZE,
    ExpLinkLoss,
    Method,
    Options,
)
from mailflock.learning.training.progress import Advance

if TYPE_CHECKING:
    from mailflock.engine.model import Model
    from mailflock.learning.labelled.labels import Label

LABELS = typer.Option(
    metavar="PATH",
    help="A table of mail and batch, or a folder with a folder a batch. Repeat it for each stream.",
)
Mails = Annotated[
    list[Path] | None,
    typer.Option(
        metavar="DIR",
        help="The labelled mails are anywhere under this. Repeatable.",
        show_default="the folder of the labels",
    ),
]


def train(
    labels: Annotated[list[Path], LABELS],
    out: Annotated[Path, typer.Option(metavar="FILE", help="Where to write the model.")],
    mails: Mails = None,
    method: Annotated[
        Method | None, typer.Option(help="The trainer.", show_default="boosted, or with --c, ssvm-sequential")
    ] = None,
    weight: Annotated[
        list[float] | None,
        typer.Option(
            min=0.001, max=1000, help="How much a stream's mail counts. Give one for each --labels."
        ),
    ] = None,
    c: Annotated[
        float | None,
        typer.Option(
            "--c", help="Higher fits the labels more closely.", show_default=f"{C_TIMES_MAILS}/mails"
        ),
    ] = None,
    seed: Annotated[int, typer.Option(min=0, help="The same seed gives the same model.")] = 0,
    sets: Annotated[
        int | None,
        typer.Option(min=1, help="How many sets of mails to draw.", show_default="what suits the method"),
    ] = None,
    set_size: Annotated[
        int | None, typer.Option(min=10, max=LARGEST_SET, help="Mails in a set.", show_default=str(SET_SIZE))
    ] = None,
    explink_loss: Annotated[
        ExpLinkLoss | None, typer.Option(help="The form of ExpLink's loss.", show_default="margin")
    ] = None,
) -> None:
    """Learn a model from labelled mail."""
    from mailflock.features.models.files import check_writable, save_model

    if not all(map(find_spec, ("cvxpy", "lightgbm", "scipy"))):
        raise InputError(
            'training needs cvxpy, LightGBM and SciPy: in a clone of mailflock, run pip install ".[train]"'
        )
    method = method or (Method.SSVM_SEQUENTIAL if c else Method.BOOSTED)
    if c is not None and not 0 < c < math.inf:
        raise InputError(f"--c must be a positive number, not {c}")
    if explink_loss and method is not Method.EXPLINK:
        raise InputError(f"--explink-loss is for --method explink, not {method}")
    if c and explink_loss is ExpLinkLoss.SLIDES:
        raise InputError("--c is not for the slides' loss, which has no regulariser")
    if weight and len(weight) != len(labels):
        raise InputError(f"give one --weight for each of the {len(labels)} --labels, or none")
    if c and method is Method.BOOSTED:
        raise InputError("--c is for the papers' trainers, and not for --method boosted")
    options = Options(method, c, seed, set_size or SET_SIZE, sets, explink_loss or ExpLinkLoss.MARGIN)
    if (sets or set_size) and options.takes_whole_streams:
        raise InputError(f"--sets and --set-size are not for {method}, which trains on whole streams")
    check_writable(out)
    labelled = labels_in(labels, mails)
    sizes = [len(each) for each in labelled]
    if not options.takes_whole_streams and max(sizes) > options.set_size:
        _announce_sets(options, sizes)
    save_model(_trained(labelled, options, weight or []), out)
    say(f"Wrote {out}, trained with {method} on {counted(sum(sizes), 'mail', 'mails')}.")


def labels_in(paths: list[Path], mails: list[Path] | None) -> list[list["Label"]]:
    from mailflock.learning.labelled.labels import MailFolder, read_labels

    given = MailFolder(*mails) if mails else None
    # A table's mails lie beside it. A folder holds its own, and `read_labels` names a path that is missing.
    return [
        read_labels(path, given or (MailFolder(path.parent) if path.is_file() else MailFolder()))
        for path in paths
    ]


def _announce_sets(options: Options, sizes: list[int]) -> None:
    sets = sum(options.sets_from(sizes))
    drawn = f"{counted(sets, 'set', 'sets')} of up to {options.set_size} mails"
    if sets * math.comb(options.set_size, 2) > MOST_PAIRS:
        raise InputError(f"{drawn} would not fit in memory: lower --sets or --set-size")
    say(
        f"{options.method} needs every pair of mails, and a stream of {max(sizes):,} has too many. "
        f"It trains on {drawn} drawn from the labels; see --sets and --set-size."
    )


def _trained(labelled: list[list["Label"]], options: Options, weights: list[float]) -> "Model":
    from rich.console import Console
    from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeElapsedColumn

    from mailflock.learning.labelled import streams
    from mailflock.learning.training import trainer

    columns = ("{task.description}", BarColumn(), MofNCompleteColumn(), TimeElapsedColumn())
    console = Console(stderr=True)
    with Progress(*columns, console=console, disable=not console.is_terminal) as progress:

        def stage(name: str, steps: int | None) -> Advance:
            if not console.is_terminal:
                # A log gets no bars, and should still show how far training has come.
                say(name)
            task = progress.add_task(name, total=steps)
            return lambda: progress.advance(task)

        advance = stage("Reading the mails", sum(map(len, labelled)))
        read = [streams.read_stream(each, advance) for each in labelled]
        return trainer.train(read, options, stage, weights)
