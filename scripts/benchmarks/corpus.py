"""The labelled corpus, laid out as docs/benchmarks.md says."""

from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

import mailflock
from mailflock.engine.clustering.accuracy import Accuracy, accuracy
from mailflock.features.models.files import load_model
from mailflock.learning.evaluation.decoders import Decoding, ScoredSet
from mailflock.learning.evaluation.run import truths_of
from mailflock.learning.labelled.labels import Label, MailFolder, read_labels
from mailflock.learning.labelled.streams import read_stream
from mailflock.learning.training.options import Decoder

DEV_STREAMS = ("dev-trec", "dev-list-2022", "dev-site-2022", "dev-people")


@dataclass(frozen=True)
class Corpus:
    folder: Path

    def list_file(self, stream: str) -> Path:
        return self.folder / "lists" / f"{stream}.txt"

    def paths(self, stream: str) -> list[str]:
        return self.list_file(stream).read_text().splitlines()

    def mails(self, stream: str) -> list[bytes]:
        return [Path(path).read_bytes() for path in self.paths(stream)]

    def labels(self, stream: str) -> list[Label]:
        folders = dict.fromkeys(Path(path).parent for path in self.paths(stream))
        return read_labels(self.folder / "labels" / f"{stream}.tsv", MailFolder(*folders))

    def accuracy(self, stream: str, batches: Sequence[Hashable]) -> Accuracy:
        return accuracy(truths_of(self.labels(stream)), batches)


def scanned(paths: Iterable[str]) -> list[str | None]:
    return [mail.batch for mail in mailflock.scan(paths)]


def decoded_by_reference(paths: Iterable[str]) -> list[int]:
    """Returns each mail's batch by Algorithm 1, which compares it with every earlier one."""
    labels, model = [Label(path, batch="", family="", row="the list") for path in paths], load_model(None)
    stream = read_stream(labels, lambda: None, model)
    decoding = Decoding(Decoder.SEQUENTIAL, model, len(stream))
    return ScoredSet.of([mail.fingerprint for mail in stream], decoding, lambda _: None).decode(0)[0]
