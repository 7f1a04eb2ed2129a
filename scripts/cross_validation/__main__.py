"""Prints a table: a row for each training method, then for the first without each group of views."""

import sys
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from statistics import fmean
from tempfile import TemporaryDirectory
from typing import Annotated

import typer

from cross_validation.folds import FOLDS, FoldedStream, held_out_accuracy
from cross_validation.views import GROUPS, without
from mailflock.engine.model import Model
from mailflock.errors import InputError
from mailflock.learning.labelled.labels import Label, MailFolder, read_labels
from mailflock.learning.labelled.streams import LabelledStream, read_stream
from mailflock.learning.synthetic.traffic import write_stream
from mailflock.learning.training.options import Method, Options
from mailflock.learning.training.trainer import examples_in, model_from


def main(
    corpus: Annotated[Path, typer.Argument(metavar="CORPUS", exists=True, file_okay=False)],
    labels: Annotated[Path, typer.Option(exists=True, file_okay=False, help="Has a .tsv for each stream.")],
    method: Annotated[list[Method] | None, typer.Option(help="May be repeated. By default, all.")] = None,
    seed: int = 0,
    views: Annotated[bool, typer.Option(help="Also hide each group of views.")] = True,
) -> None:
    files, mails = sorted(labels.glob("*.tsv")), MailFolder(corpus)
    streams, made_up = [_folded(read_labels(file, mails)) for file in files], _made_up()
    # Within a fold, all methods get the same Φ.
    examples = [
        examples_in([*(stream.training_part(fold) for stream in streams), made_up], seed)
        for fold in range(FOLDS)
    ]
    _print_row(["", *(file.stem for file in files), "Mean", "Repeats missed", "Personal joined"])
    _print_row(["---"] * (len(files) + 4))
    trained = []
    for each in method or Method:
        trained.append([model_from(fold, Options(each, seed=seed)) for fold in examples])
        _print_row([f"`{each}`", *_figures(streams, trained[-1])])
    for name, group in GROUPS.items() if views else ():
        reduced = [replace(stream, mails=without(group, stream.mails)) for stream in streams]
        _print_row([f"Without {name.lower()}", *_figures(reduced, trained[0])])


def _folded(labels: list[Label]) -> FoldedStream:
    return FoldedStream(read_stream(labels, lambda: None), [each.kind != "spam" for each in labels])


def _made_up() -> LabelledStream:
    with TemporaryDirectory() as name:
        folder = Path(name)
        write_stream(folder)
        return read_stream(read_labels(folder / "labels.tsv", MailFolder(folder)), lambda: None)


def _figures(folded: Sequence[FoldedStream], models: Sequence[Model]) -> list[str]:
    streams = [held_out_accuracy(stream, models) for stream in folded]
    missed = sum((1 - each.caught) * each.repeats for each in streams)
    joined = sum(each.personal_joined * each.personal for each in streams)
    return [
        *(f"{each.b3_f1:.3f}" for each in streams),
        f"{fmean(each.b3_f1 for each in streams):.4f}",
        f"{missed:,.0f} of {sum(each.repeats for each in streams):,}",
        f"{joined:,.0f} of {sum(each.personal for each in streams):,}",
    ]


def _print_row(cells: Iterable[str]) -> None:
    print("|", " | ".join(cells), "|", flush=True)


try:
    typer.run(main)
except InputError as error:
    sys.exit(f"cross-validate: {error}")
