"""One stream, corrected after its first half, and the errors of its second half."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from mailflock.engine.clustering.accuracy import Truth, accuracy
from mailflock.engine.ids import ID_BYTES
from mailflock.engine.member import Member
from mailflock.engine.model import Model
from mailflock.features.corrections.corrections import CORRECTIONS, Correction
from mailflock.learning.evaluation.decoders import replay
from mailflock.learning.labelled.streams import LabelledStream
from mailflock.learning.retraining.candidate import Candidate, retrained
from mailflock.learning.retraining.fitting import Pull, fitted
from mailflock.learning.retraining.lessons import from_corrections
from mailflock.learning.retraining.regression_set import RegressionSet
from mailflock.store.memory import MemoryWindow
from mailflock.store.stream import Stream
from retraining_study.operating import correct

MOST_CORRECTIONS = 30


class Errors(NamedTuple):
    b3_f1: float
    missed: int
    """Mails that repeat a template, and were put with no earlier mail of it."""
    joined: int
    """Mails that were put with earlier mails, none of them of their own family."""


@dataclass(frozen=True)
class Trial:
    mails: LabelledStream
    model: Model
    regression: RegressionSet

    @cached_property
    def corrections(self) -> list[Correction]:
        return [each for _, each in CORRECTIONS.scan(self._first_half(corrected=True))]

    def candidate(self) -> Candidate:
        return retrained(self.model, from_corrections(self.corrections, self.model), [], self.regression)

    def fitted_with(self, pull: Pull) -> Model:
        """Returns the model fitted without the folds, which take five times as long."""
        examples = [
            each for lesson in from_corrections(self.corrections, self.model) for each in lesson.examples
        ]
        return fitted(self.model, examples, self.regression.anchors, pull)

    def second_half(self, model: Model, *, corrected: bool) -> Errors:
        """Returns the second half's errors. The first half always goes through the old model."""
        stream, half = self._first_half(corrected=corrected), len(self.mails) // 2
        given = _decoded(self.mails, range(half, len(self.mails)), stream, model)
        earlier = stream.window.mails([at.to_bytes(ID_BYTES) for at in range(half)])
        return _errors(self.mails, [each.batch_id for each in earlier] + given, half)

    def _first_half(self, *, corrected: bool) -> Stream:
        stream, half = Stream("trial", MemoryWindow(), len(self.mails)), range(len(self.mails) // 2)
        _decoded(self.mails, half, stream, self.model)
        if corrected:
            correct(stream, {at.to_bytes(ID_BYTES): self.mails[at] for at in half}, MOST_CORRECTIONS)
        return stream


def whole_stream(mails: LabelledStream, model: Model) -> Errors:
    stream = Stream("trial", MemoryWindow(), len(mails))
    return _errors(mails, _decoded(mails, range(len(mails)), stream, model), 0)


def _decoded(mails: LabelledStream, positions: range, stream: Stream, model: Model) -> list[bytes]:
    members = (Member(at.to_bytes(ID_BYTES), at, 0.0, mails[at].fingerprint) for at in positions)
    return [replay(member, stream, model) for member in members]


def _errors(mails: LabelledStream, given: Sequence[Hashable], start: int) -> Errors:
    """Counts the errors from `start` on, so a correction earns nothing for the mails that it moved."""
    missed = joined = 0
    seen: set[Hashable] = set()
    for at, (mail, batch) in enumerate(zip(mails, given, strict=True)):
        if at >= start:
            missed += mail.batch in seen and ("batch", mail.batch, batch) not in seen
            joined += batch in seen and ("family", mail.family, batch) not in seen
        seen |= {mail.batch, batch, ("batch", mail.batch, batch), ("family", mail.family, batch)}
    truths = [Truth(mail.batch, mail.family, legitimate=False) for mail in mails[start:]]
    return Errors(accuracy(truths, given[start:]).b3_f1, missed, joined)
