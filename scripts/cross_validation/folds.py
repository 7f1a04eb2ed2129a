"""Folds by family, so that no model is scored on a sender or tool that it was trained on.

A fold's model decodes the whole stream, and only the held-out mails are scored. In a stream of those
alone, they would meet a third as many strangers to be mistaken for.
"""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass

from xxhash import xxh3_64_intdigest

from mailflock.engine.clustering.accuracy import Accuracy, Truth, accuracy
from mailflock.engine.model import Model
from mailflock.learning.evaluation.decoders import decode_indexed
from mailflock.learning.labelled.streams import LabelledStream

FOLDS = 3


@dataclass(frozen=True, slots=True)
class FoldedStream:
    mails: LabelledStream
    legitimate: Sequence[bool]

    @property
    def folds(self) -> list[int]:
        """Returns the fold that holds each mail out."""
        return [xxh3_64_intdigest(mail.family.encode()) % FOLDS for mail in self.mails]

    def training_part(self, fold: int) -> LabelledStream:
        return [mail for mail, own in zip(self.mails, self.folds, strict=True) if own != fold]


def held_out_accuracy(stream: FoldedStream, models: Sequence[Model]) -> Accuracy:
    """Scores each mail once, by the model that never saw its family. `models` has one for each fold."""
    fingerprints = [mail.fingerprint for mail in stream.mails]
    truths: list[Truth] = []
    given: list[Hashable] = []
    held_out: list[bool] = []
    for fold, model in enumerate(models):
        truths += [
            Truth(f"{fold}:{mail.batch}", f"{fold}:{mail.family}", legitimate)
            for mail, legitimate in zip(stream.mails, stream.legitimate, strict=True)
        ]
        given += [(fold, batch) for batch in decode_indexed(fingerprints, model, len(fingerprints))]
        held_out += [own == fold for own in stream.folds]
    return accuracy(truths, given, held_out)
