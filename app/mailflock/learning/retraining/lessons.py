"""What corrections and labelled mail teach, cut into parts that can be held out."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from mailflock.engine.features import pair_features
from mailflock.engine.model import Model
from mailflock.features.corrections.corrections import Correction
from mailflock.learning.labelled.streams import LabelledStream
from mailflock.learning.retraining.examples import Example, scores_of
from mailflock.learning.training.decisions import Decision, decisions_in
from mailflock.reading.fingerprint import Fingerprint

# By its fingerprint, so that an exact copy is the same mail in any stream and at any time.
Pair = frozenset[bytes]

# Nobody picked a labelled mail as an error worth correcting.
_LABEL_WEIGHT = 0.25
# Of the batches that a labelled mail must stay out of, only the nearest are ever a danger.
_RIVALS = 2
# Neighbours in a stream are alike, so it is held out in stretches.
_STRETCHES = 5


@dataclass(frozen=True, slots=True, eq=False)
class Lesson:
    """Holds the examples of one correction, or of one stretch of a labelled stream."""

    examples: tuple[Example, ...]
    time: float | None = None
    """Of a correction."""
    pairs: tuple[frozenset[Pair], ...] = ()
    """For each example of a correction, the pairs of mails that it is about."""

    def without(self, pairs: set[Pair]) -> list[Example]:
        if not self.pairs:
            return list(self.examples)
        return [each for each, own in zip(self.examples, self.pairs, strict=True) if pairs.isdisjoint(own)]


def from_corrections(corrections: Iterable[Correction], model: Model) -> list[Lesson]:
    """Returns the lessons, oldest first, without what a later correction contradicts or repeats."""
    lessons, taught = [], set[frozenset[Pair]]()
    said: dict[bool, set[Pair]] = {True: set(), False: set()}
    for correction in sorted(corrections, key=lambda each: each.time, reverse=True):
        together, examples, about = correction.kind != "split", [], []
        for mail, batch in _claims(correction):
            pairs = frozenset(Pair((mail.views, other.views)) for other in batch)
            # No model can part a mail from its exact copy.
            is_possible = together or Pair([mail.views]) not in pairs
            if is_possible and pairs not in taught and said[not together].isdisjoint(pairs):
                examples.append(Example(pair_features(mail, batch, model.feature_map.idf), together))
                about.append(pairs)
                taught.add(pairs)
        said[together].update(*about)
        if examples:
            # A correction is one opinion, however many mails it moved.
            shared = tuple(replace(each, weight=1 / len(examples)) for each in examples)
            lessons.append(Lesson(shared, correction.time, tuple(about)))
    return lessons[::-1]


def from_labels(stream: LabelledStream, model: Model) -> list[Lesson]:
    examples = [
        replace(each, weight=_LABEL_WEIGHT)
        for decision in decisions_in(stream, model.feature_map.idf, seed=0)
        for each in examples_in(decision, model, _RIVALS)
    ]
    stretches = np.array_split(np.arange(len(examples)), _STRETCHES)
    return [Lesson(tuple(examples[at] for at in stretch)) for stretch in stretches if len(stretch)]


def examples_in(decision: Decision, model: Model, rivals: int) -> list[Example]:
    """Returns examples of the mail's own batch, if any, and of those that the model comes nearest to."""
    examples = [
        Example(decision.features[decision.batch_of == batch], batch == decision.true_batch)
        for batch in range(len(decision.members))
    ]
    nearest = [examples[at] for at in np.argsort(-scores_of(examples, model), kind="stable")]
    return [each for each in nearest if each.together] + [e for e in nearest if not e.together][:rivals]


def _claims(correction: Correction) -> Iterator[tuple[Fingerprint, Sequence[Fingerprint]]]:
    """Yields the choices that the decoder could face: each is a mail, and the exemplars of a batch."""
    mails, others = (
        [each.fingerprint for each in sorted(side, key=lambda each: each.arrival)]
        for side in (correction.mails, correction.others)
    )
    if correction.kind == "confirm":
        return ((mails[at], mails[:at]) for at in range(1, len(mails)))
    # A stray mail should have joined the campaign. Not every wording of the campaign need resemble it.
    if correction.kind == "merge" and len(mails) > len(others):
        mails, others = others, mails
    return ((mail, others) for mail in mails if others)
