"""Training and test sets, drawn as in Section 5 of Haider, Brefeld and Scheffer."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from mailflock.engine.features import FEATURES
from mailflock.engine.model import FeatureMap
from mailflock.errors import InputError
from mailflock.learning.labelled.labels import MailFolder, read_labels
from mailflock.learning.labelled.streams import LabelledStream, inverse_document_frequencies, read_stream
from mailflock.learning.training.progress import unseen
from mailflock.learning.training.sampling import labelled_set
from mailflock.learning.training.solvers.sets import LabelledSet

SET_SIZE = 100
_TRAINING_SETS = 9
_TEST_SETS = 12
# The paper's batches have 18 mails on average. Ours can have hundreds, which would fill a set.
_MOST_OF_THE_BATCH = 30


@dataclass(frozen=True, slots=True)
class Split:
    feature_map: FeatureMap
    training: list[LabelledStream]
    test: list[LabelledStream]
    held_out: list[LabelledStream]

    def sets(self, drawn: Sequence[LabelledStream], size: int) -> list[LabelledSet]:
        """Returns the sets of that size. For a size of 50, each set is cut in two."""
        pieces = [mails[at : at + size] for mails in drawn for at in range(0, len(mails), size)]
        return [labelled_set(piece, self.feature_map) for piece in pieces]


def training_streams(corpus: Path) -> list[LabelledStream]:
    files = sorted((corpus / "labels").glob("train-*.tsv"))
    if not files:
        raise InputError(f"{corpus} has no labels/train-*.tsv")
    folder = MailFolder(corpus)
    return [read_stream(read_labels(file, folder), unseen) for file in files]


def split(streams: Sequence[LabelledStream], seed: int) -> Split:
    """Holds out a third of each stream's families. The streams take turns to give a set."""
    chance = np.random.default_rng(seed)
    kept: list[LabelledStream] = []
    held_out: list[LabelledStream] = []
    for stream in streams:
        families = sorted({mail.family for mail in stream})
        held = {families[at] for at in chance.permutation(len(families))[::3]}
        kept.append([mail for mail in stream if mail.family not in held])
        held_out.append([mail for mail in stream if mail.family in held])
    training = [at_random(kept[(seed + at) % len(kept)], SET_SIZE, chance) for at in range(_TRAINING_SETS)]
    with_batches = list(filter(_batches_of_several, held_out))
    test = [_around_a_batch(with_batches[at % len(with_batches)], chance) for at in range(_TEST_SETS)]
    # No trees: the paper's Φ is plain features, and its trainers see nothing but the nine sets.
    return Split(FeatureMap(FEATURES, inverse_document_frequencies(kept)), training, test, held_out)


def at_random(mails: LabelledStream, count: int, chance: np.random.Generator) -> LabelledStream:
    return [mails[at] for at in chance.permutation(len(mails))[:count]]


def _batches_of_several(stream: LabelledStream) -> list[str]:
    return [name for name, size in Counter(mail.batch for mail in stream).items() if size > 1]


def _around_a_batch(stream: LabelledStream, chance: np.random.Generator) -> LabelledStream:
    batch = chance.choice(_batches_of_several(stream))
    members = at_random([mail for mail in stream if mail.batch == batch], _MOST_OF_THE_BATCH, chance)
    others = at_random([mail for mail in stream if mail.batch != batch], SET_SIZE - len(members), chance)
    return at_random([*members, *others], SET_SIZE, chance)
