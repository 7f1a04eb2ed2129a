"""Choosing the pairs of the regression set from the decisions that the decoder faces in training streams."""

import random
from collections import defaultdict
from collections.abc import Iterator, Sequence

from xxhash import xxh3_64_intdigest

from mailflock.engine.model import Model
from mailflock.learning.labelled.streams import LabelledStream
from mailflock.learning.retraining.examples import Example
from mailflock.learning.retraining.lessons import examples_in
from mailflock.learning.retraining.regression_set import RegressionSet
from mailflock.learning.training.decisions import decisions_in

# Of each stream, for each half and each of the two answers.
_CLOSEST = 120
_OTHERS = 80
# Or one campaign would be most of a stream's pairs.
_PER_BATCH = 16


def regression_set(streams: Sequence[LabelledStream], model: Model) -> RegressionSet:
    halves: tuple[list[Example], list[Example]] = ([], [])
    for stream in streams:
        for number, half in enumerate(halves):
            # By family, so that no sender or tool of the tests is among the anchors.
            part = [mail for mail in stream if xxh3_64_intdigest(mail.family.encode()) % 2 == number]
            half += _chosen(_thinned(part), model)
    return RegressionSet(*halves)


def _thinned(stream: LabelledStream) -> LabelledStream:
    chance, batches = random.Random(0), defaultdict(list)
    for at, mail in enumerate(stream):
        batches[mail.batch].append(at)
    kept = [at for each in batches.values() for at in chance.sample(each, min(len(each), _PER_BATCH))]
    return [stream[at] for at in sorted(kept)]


def _chosen(stream: LabelledStream, model: Model) -> Iterator[Example]:
    """Yields the nearest exemplar of each batch that a mail could join, which all but decides."""
    chance, found = random.Random(0), defaultdict[bool, list[tuple[float, Example]]](list)
    for decision in decisions_in(stream, model.feature_map.idf, seed=0):
        for each in examples_in(decision, model, rivals=1):
            scores = model.feature_map.phi(each.features) @ model.weights
            nearest = Example(each.features[[scores.argmax()]], each.together)
            found[each.together].append((scores.max() * (1 if each.together else -1), nearest))
    for pool in found.values():
        ranked = [example for _, example in sorted(pool, key=lambda pair: pair[0])]
        yield from ranked[:_CLOSEST]
        yield from chance.sample(ranked[_CLOSEST:], min(_OTHERS, len(ranked[_CLOSEST:])))
