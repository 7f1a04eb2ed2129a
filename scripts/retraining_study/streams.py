"""The corpus as labelled streams, and models that lack some of the default model's training."""

from collections.abc import Collection
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory

from mailflock.engine.model import Model
from mailflock.learning.labelled.labels import MailFolder, read_labels
from mailflock.learning.labelled.streams import LabelledStream, read_stream
from mailflock.learning.retraining.regression_set import RegressionSet
from mailflock.learning.synthetic.traffic import MADE_UP_WEIGHT, write_stream
from mailflock.learning.training.options import Options
from mailflock.learning.training.progress import unseen
from mailflock.learning.training.trainer import train
from retraining_study.close_calls import regression_set

ROOT = Path(__file__).parents[2]
LISTS = ("train-list-2021", "train-list-2022")
TREC = ("train-trec", "train-trec2")


class Streams:
    def __init__(self, corpus: Path) -> None:
        self._corpus, self._mails = corpus, MailFolder(corpus)

    def dev(self, name: str) -> LabelledStream:
        return _read(self._corpus / "labels" / f"{name}.tsv", self._mails)

    @cached_property
    def training(self) -> dict[str, LabelledStream]:
        """Returns the streams that the default model is trained on."""
        streams = {file.stem: _read(file, self._mails) for file in sorted(ROOT.glob("models/labels/*.tsv"))}
        with TemporaryDirectory() as name:
            write_stream(folder := Path(name))
            return streams | {"made-up": _read(folder / "labels.tsv", MailFolder(folder))}

    def trained_without(self, names: Collection[str]) -> tuple[Model, RegressionSet]:
        """Returns a model and a regression set that both lack these streams, so no anchor hints at them."""
        rest = [stream for name, stream in self.training.items() if name not in names]
        weights = [MADE_UP_WEIGHT if name == "made-up" else 1 for name in self.training if name not in names]
        model = train(rest, Options(), weights=weights)
        return model, regression_set(rest, model)


def _read(labels: Path, mails: MailFolder) -> LabelledStream:
    return read_stream(read_labels(labels, mails), unseen)
