"""The labelled corpus, laid out as docs/benchmarks.md says."""

import csv
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

import mailflock
from mailflock.clustering.accuracy import Accuracy, Truth, accuracy
from mailflock.clustering.sequential import decode_sequentially
from mailflock.mail.parse import parse_mail
from mailflock.model_file import load_model
from mailflock.similarity.fingerprint import fingerprints_of


@dataclass(frozen=True)
class Corpus:
    folder: Path

    def list_file(self, stream: str) -> Path:
        return self.folder / "lists" / f"{stream}.txt"

    def paths(self, stream: str) -> list[str]:
        return self.list_file(stream).read_text().splitlines()

    def accuracy(self, stream: str, batches: Sequence[Hashable]) -> Accuracy:
        with (self.folder / "labels" / f"{stream}.tsv").open() as file:
            rows = csv.DictReader(file, delimiter="\t")
            return accuracy(
                [Truth(row["batch"], row["family"], row["kind"] == "ham") for row in rows], batches
            )


def scanned(paths: Iterable[str]) -> list[str | None]:
    return [mail.batch for mail in mailflock.scan(paths)]


def decoded_by_reference(paths: Iterable[str]) -> list[int]:
    """Algorithm 1: each mail against every earlier one."""
    model = load_model(None)
    mails = [fingerprints_of([parse_mail(Path(path).read_bytes())])[0] for path in paths]
    rows = (model.scores(mail, mails[: at + 1]) for at, mail in enumerate(mails))
    return list(decode_sequentially(rows, model.linkage))
