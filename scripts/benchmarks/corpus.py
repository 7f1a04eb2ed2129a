"""The labelled corpus, laid out as docs/benchmarks.md says."""

from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import mailflock
from mailflock.clustering.accuracy import Accuracy, accuracy
from mailflock.learning.evaluation.decoders import Decoder, Decoding, ScoredSet
from mailflock.learning.evaluation.run import truths_of
from mailflock.learning.labelled.labels import Label, MailFolder, read_labels
from mailflock.learning.labelled.streams import read_stream
from mailflock.model.file import load_model

DEV_STREAMS = ("dev-trec", "dev-list-2022")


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
        return read_labels(self.folder / "labels" / f"{stream}.tsv", self._folder)

    def accuracy(self, stream: str, batches: Sequence[Hashable]) -> Accuracy:
        return accuracy(truths_of(self.labels(stream)), batches)

    @cached_property
    def _folder(self) -> MailFolder:
        return MailFolder(self.folder)


def scanned(paths: Iterable[str]) -> list[str | None]:
    return [mail.batch for mail in mailflock.scan(paths)]


def decoded_by_reference(paths: Iterable[str]) -> list[int]:
    """Algorithm 1: each mail against every earlier one."""
    stream = read_stream([Label(path, batch="", family="", row="the list") for path in paths], lambda: None)
    decoding = Decoding(Decoder.SEQUENTIAL, load_model(None), len(stream))
    return ScoredSet.of([mail.fingerprint for mail in stream], decoding, lambda _: None).decode(0)[0]
