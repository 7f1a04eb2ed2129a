"""Leaves out each training stream in turn, and scores on it a model that was trained on the others.

It prints each stream's mean over the seeds, with the lowest and the highest B³ F1. The last row trains with
only the earlier half of train-company, and scores the later half.
"""

import json
import sys
from collections.abc import Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from multiprocessing import get_context
from pathlib import Path
from statistics import fmean
from tempfile import TemporaryDirectory
from typing import Annotated

import typer

from mailflock.engine.clustering.accuracy import Accuracy, Truth, accuracy
from mailflock.engine.features import FEATURES, Floats
from mailflock.engine.model import FeatureMap
from mailflock.errors import InputError
from mailflock.learning.evaluation.decoders import decode_indexed
from mailflock.learning.evaluation.run import truths_of
from mailflock.learning.labelled.labels import MailFolder, read_labels
from mailflock.learning.labelled.streams import LabelledStream, inverse_document_frequencies, read_stream
from mailflock.learning.synthetic.traffic import MADE_UP_WEIGHT, write_stream
from mailflock.learning.training.boosting import Boosting, boosted_trees
from mailflock.learning.training.decisions import Decision, copies_in, decisions_in
from mailflock.learning.training.methods import Examples
from mailflock.learning.training.options import Method, Options
from mailflock.learning.training.progress import unseen
from mailflock.learning.training.trainer import model_from

_COMPANY, _LATER_HALF = "train-company", "Its later half"


@dataclass(frozen=True)
class Stream:
    mails: LabelledStream
    decisions: list[Decision]
    truths: Sequence[Truth] = ()
    weight: float = 1.0


def _stream(mails: LabelledStream, idf: Floats, truths: Sequence[Truth] = (), weight: float = 1) -> Stream:
    return Stream(mails, [*decisions_in(mails, idf, 0), *copies_in(mails, idf)], truths, weight)


# The forked processes find these here.
_streams: dict[str, Stream] = {}
_idf: list[Floats] = []


def main(
    corpus: Annotated[Path, typer.Argument(metavar="CORPUS", exists=True, file_okay=False)],
    labels: Annotated[Path, typer.Option(exists=True, file_okay=False, help="Has a .tsv for each stream.")],
    method: Method = Method.BOOSTED,
    seeds: Annotated[int, typer.Option(min=1)] = 3,
    made_up: Annotated[float, typer.Option(min=0, help="A made-up mail's weight.")] = MADE_UP_WEIGHT,
    boosting: Annotated[str, typer.Option(help='Other settings, such as {"trees": 300}.')] = "{}",
) -> None:
    folder = MailFolder(corpus)
    rows = {file.stem: read_labels(file, folder) for file in sorted(labels.glob("*.tsv"))}
    mails = {name: read_stream(each, unseen) for name, each in rows.items()}
    invented = _made_up() if made_up else []
    # It counts words and uses no batch, so one serves all runs.
    _idf.append(idf := inverse_document_frequencies([*mails.values(), invented]))
    _streams.update({name: _stream(mails[name], idf, truths_of(each)) for name, each in rows.items()})
    if invented:
        _streams["made-up"] = _stream(invented, idf, weight=made_up)

    names, settings = [*rows, *[_LATER_HALF] * (_COMPANY in rows)], Boosting(**json.loads(boosting))
    with ProcessPoolExecutor(mp_context=get_context("fork")) as pool:
        runs = {
            name: [
                pool.submit(_left_out, name, Options(method, seed=seed), settings) for seed in range(seeds)
            ]
            for name in names
        }
        found = {name: [run.result() for run in each] for name, each in runs.items()}
    print("| Left out | B³ F1 | Lowest and highest | Caught | Personal joined |\n|---|---|---|---|---|")
    for name in rows:
        _print_row(name, [[each] for each in found[name]])
    _print_row("Mean", list(zip(*(found[name] for name in rows), strict=True)))
    if _LATER_HALF in found:
        _print_row(f"The later half of {_COMPANY}", [[each] for each in found[_LATER_HALF]])


def _left_out(name: str, options: Options, boosting: Boosting) -> Accuracy:
    tested, (idf,) = _streams[_COMPANY if name == _LATER_HALF else name], _idf
    start = len(tested.mails) // 2 if name == _LATER_HALF else 0
    others = [each for each in _streams.values() if each is not tested]
    others += [_stream(tested.mails[:start], idf)] if start else []
    decisions, weights = [each.decisions for each in others], [each.weight for each in others]
    feature_map = FeatureMap(FEATURES, idf, boosted_trees(decisions, weights, options.seed, boosting))
    examples = Examples(
        [each.mails for each in others], [one for each in decisions for one in each], feature_map
    )
    fingerprints = [mail.fingerprint for mail in tested.mails]
    batches = decode_indexed(fingerprints, model_from(examples, options), len(fingerprints))
    return accuracy(tested.truths, batches, [at >= start for at in range(len(batches))])


def _made_up() -> LabelledStream:
    with TemporaryDirectory() as name:
        write_stream(folder := Path(name))
        return read_stream(read_labels(folder / "labels.tsv", MailFolder(folder)), unseen)


def _print_row(name: str, by_seed: Sequence[Sequence[Accuracy]]) -> None:
    """Prints the means over the seeds, each of which has the figures of one or more streams."""
    runs, f1 = (
        [one for each in by_seed for one in each],
        [fmean(one.b3_f1 for one in each) for each in by_seed],
    )
    caught, joined = (
        [each.caught for each in runs if each.repeats],
        [each.personal_joined for each in runs if each.personal],
    )
    shares = (f"{fmean(each):.1%}" if each else "" for each in (caught, joined))
    print("|", " | ".join([name, f"{fmean(f1):.3f}", f"{min(f1):.3f} to {max(f1):.3f}", *shares]), "|")


try:
    typer.run(main)
except InputError as error:
    sys.exit(f"cross-validate: {error}")
