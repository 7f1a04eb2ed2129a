"""The commands behind scripts/make-regression-set and scripts/retraining-experiment."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from mailflock.errors import InputError
from mailflock.features.models.files import load_model
from mailflock.learning.retraining.comparison import Comparison
from mailflock.learning.retraining.regression_set import SHIPPED, RegressionSet
from replication.page import filled, table
from retraining_study.close_calls import regression_set
from retraining_study.streams import LISTS, ROOT, TREC, Streams
from retraining_study.tables import outcome, tuning
from retraining_study.trial import Trial

_PAGE = ROOT / "docs/retraining.md"
_TUNING_MAILS = 2000

app = typer.Typer(pretty_exceptions_enable=False)
Corpus = Annotated[Path, typer.Argument(metavar="CORPUS", exists=True, file_okay=False)]


@app.command("regression-set")
def make_regression_set(corpus: Corpus) -> None:
    model = load_model(None)
    SHIPPED.write_bytes(regression_set(list(Streams(corpus).training.values()), model).to_bytes())
    made = RegressionSet.load()
    found = Comparison.regression(made.tests, model, model, model)
    cells = (
        f"{SHIPPED.stat().st_size / 1024:.0f} KB",
        f"{len(made.anchors):,}",
        f"{len(made.tests):,}",
        f"{found.old.joined} of {found.apart:,}",
        f"{found.old.missed} of {found.together:,}",
    )
    header = ("File", "Anchors", "Tests", "The default model wrongly joins", "It misses")
    _write("regression set", table(header, [cells]))


@app.command()
def experiment(
    corpus: Corpus,
    tune: Annotated[bool, typer.Option("--tune", help="Try other constants on training streams.")] = False,
) -> None:
    streams = Streams(corpus)
    if tune:
        print(tuning(_tuning_trials(streams)))
        return
    lists, trec = streams.dev("dev-list-2022"), streams.dev("dev-trec")
    trial = Trial(lists, load_model(None), RegressionSet.load())
    _write("default model", outcome(trial, "dev-list-2022", trec, "dev-trec"))
    trial = Trial(lists, *streams.trained_without(LISTS))
    _write("without list mail", outcome(trial, "dev-list-2022", trec, "dev-trec"))
    trial = Trial(trec, *streams.trained_without(TREC))
    _write("without TREC mail", outcome(trial, "dev-trec", lists, "dev-list-2022"))


def _tuning_trials(streams: Streams) -> dict[str, Trial]:
    trials = {}
    for unseen in (LISTS[1:], LISTS, TREC):
        model, regression = streams.trained_without(unseen)
        for name in unseen:
            mails = streams.training[name][:_TUNING_MAILS]
            trials[f"{name}, without {' and '.join(unseen)}"] = Trial(mails, model, regression)
    return trials


def _write(part: str, text: str) -> None:
    _PAGE.write_text(filled(_PAGE.read_text(encoding="utf-8"), {part: text}), encoding="utf-8")
    print(f"{part}:\n{text}\n", flush=True)


try:
    app()
except InputError as error:
    sys.exit(str(error))
