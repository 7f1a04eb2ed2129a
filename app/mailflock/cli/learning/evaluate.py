"""`mailflock evaluate`."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from mailflock.cli.terminal import Config, ModelFile, Strictness, say
from mailflock.errors import InputError
from mailflock.learning.training.options import Decoder, TreeLinkage
from mailflock.settings import load_settings

# Every trainer asks for a margin of 1 or 2, so the doubtful scores lie in this range.
_CURVE = (-2, -1.5, -1, -0.75, -0.5, -0.25, 0, 0.25, 0.5, 0.75, 1, 1.5, 2)


class Format(StrEnum):
    TABLE = "table"
    JSON = "json"


def evaluate(
    labels: Annotated[
        list[Path],
        typer.Option(
            metavar="FILE|DIR",
            help="A table of mail and batch, or a folder of batch folders. Repeat it for each stream.",
        ),
    ],
    mails: Annotated[
        list[Path] | None,
        typer.Option(metavar="DIR", help="A table's mails are anywhere under this. Repeatable."),
    ] = None,
    model: ModelFile = None,
    strictness: Strictness = None,
    decoder: Annotated[Decoder, typer.Option(help="indexed is the service's own.")] = Decoder.INDEXED,
    linkage: Annotated[TreeLinkage | None, typer.Option(help="For hac.", show_default="exponential")] = None,
    alpha: Annotated[
        float | None, typer.Option(metavar="X", help="For exponential linkage.", show_default="the model's")
    ] = None,
    output: Annotated[Format, typer.Option("--format", help="How to print the figures.")] = Format.TABLE,
    report: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE.html", help="Also write a page with the trade-off curve and the worst mistakes."
        ),
    ] = None,
    config: Config = None,
) -> None:
    """Measure a model against labelled mail."""
    from mailflock.cli.learning import evaluate_output
    from mailflock.features.models.files import load_model
    from mailflock.learning.evaluation import run
    from mailflock.learning.evaluation.decoders import Decoding
    from mailflock.learning.labelled.labels import MailFolder, read_labels

    if decoder is not Decoder.HAC and (linkage or alpha is not None):
        raise InputError(f"--{'linkage' if linkage else 'alpha'} needs --decoder hac")
    if alpha is not None and linkage not in (None, TreeLinkage.EXPONENTIAL):
        raise InputError(f"--alpha needs --linkage exponential; {linkage} linkage has none")
    if report and (report.is_dir() or not os.access(report.resolve().parent, os.W_OK)):
        raise InputError(f"cannot write the report {report}: name a file in a folder that you can write to")
    if report and report.suffix.lower() not in (".html", ".htm"):
        raise InputError(f"the report is a web page: give {report} the ending .html")
    settings = load_settings(config, model=model, strictness=strictness)
    decoding = Decoding(
        decoder, load_model(settings.model), settings.window_size, linkage or TreeLinkage.EXPONENTIAL, alpha
    )
    folder = MailFolder(*mails or ())
    streams = [read_labels(path, folder) for path in labels]
    with _progress() as progress:
        curve = _CURVE if report else ()
        result = run.evaluate(streams, decoding, settings.strictness, curve, settings.keep_text, progress)
    (evaluate_output.print_json if output is Format.JSON else evaluate_output.print_table)(result)
    for note in result.notes:
        say(f"Note: {note}")
    if report:
        from mailflock.cli.learning.report.page import write_report

        write_report(result, labels, settings, report)
        say(
            f"Wrote {report}."
            + " It quotes the mail, so share it as you would the mail." * settings.keep_text
        )


@contextmanager
def _progress() -> Iterator[Callable[[str, int], Callable[[int], object]]]:
    from rich.console import Console
    from rich.progress import Progress

    console = Console(stderr=True)
    with Progress(console=console, transient=True, disable=not console.is_terminal) as progress:

        def stage(name: str, steps: int) -> Callable[[int], object]:
            task = progress.add_task(name, total=steps)
            return lambda done: progress.advance(task, done)

        yield stage
