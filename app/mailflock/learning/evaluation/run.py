"""From labels to figures. Mail is decoded in sets, and each set is scored as a stream of its own."""

import math
from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass
from itertools import pairwise
from statistics import fmean
from typing import NamedTuple

from mailflock.engine.clustering.accuracy import Accuracy, Truth, accuracy
from mailflock.engine.clustering.agglomerative import Tree
from mailflock.engine.clustering.loss import normalised_set_loss, rand_loss
from mailflock.engine.clustering.purity import dendrogram_purity
from mailflock.engine.model import Model
from mailflock.learning.evaluation import decoders
from mailflock.learning.evaluation.decoders import Decoding, ScoredSet
from mailflock.learning.labelled.labels import Label
from mailflock.learning.labelled.streams import read_stream
from mailflock.learning.training.options import Decoder
from mailflock.reading.fingerprint import Fingerprint

Progress = Callable[[str, int], Callable[[int], object]]
"""Takes a stage's name and number of steps, and returns what to tell how many more are done."""


class DecodedMail(NamedTuple):
    label: Label
    fingerprint: Fingerprint
    truth: Truth
    found: Hashable
    """The batch that the decoder gave the mail."""


@dataclass(frozen=True, slots=True)
class Evaluation:
    decoding: Decoding
    strictness: float
    curve: dict[float, Accuracy]
    """By strictness, in rising order."""
    rand_loss: float
    normalised_loss: float
    dendrogram_purity: float
    decoded: list[DecodedMail]
    notes: list[str]
    """What a reader must know to take the figures rightly."""

    @property
    def accuracy(self) -> Accuracy:
        return self.curve[self.strictness]


def evaluate(
    streams: Sequence[Sequence[Label]],
    decoding: Decoding,
    strictness: float = 0.0,
    also_at: Iterable[float] = (),
    keep_text: bool = True,
    progress: Progress = lambda *_: lambda _: None,
) -> Evaluation:
    """Measures a model on labelled streams. `also_at` are further strictnesses for the curve."""
    sets = [each for stream in streams for each in _sets(stream, decoding.decoder)]
    found: dict[float, list[Hashable]] = {each: [] for each in sorted({strictness, *also_at})}
    read = progress("Reading the mails", sum(map(len, sets)))
    pairs = sum(math.comb(decoders.paired(len(each), decoding.decoder), 2) for each in sets)
    scored_pairs, decoded_sets = (
        progress("Scoring pairs", pairs),
        progress("Decoding", len(sets) * len(found)),
    )
    decoded: list[DecodedMail] = []
    notes, losses, purities = _notes(streams, sets, decoding.decoder), [], []
    # The stream that cannot be read should fail before the work on the others.
    fingerprints = [
        _fingerprints(labels, decoding.model.stricter(strictness), keep_text, read) for labels in sets
    ]
    for number, (labels, mails) in enumerate(zip(sets, fingerprints, strict=True)):
        scored = ScoredSet.of(mails, decoding, scored_pairs)
        for each in found:
            batches, remarks = scored.decode(each)
            found[each] += [(number, batch) for batch in batches]
            notes += remarks if each == strictness else []
            decoded_sets(1)
        given = found[strictness][-len(labels) :]
        decoded += map(DecodedMail, labels, mails, truths_of(labels, number), given)
        true, families = [each.batch for each in labels], [each.family for each in labels]
        losses.append((rand_loss(true, given, families), normalised_set_loss(true, given, families)))
        purities.append(_purity(scored.tree, true))
    truths, sizes = [each.truth for each in decoded], [len(each) for each in sets]
    tree_pairs = sum(pairs for _, pairs in purities)
    return Evaluation(
        decoding=decoding,
        strictness=strictness,
        curve={each: accuracy(truths, given) for each, given in found.items()},
        rand_loss=fmean((rand for rand, _ in losses), sizes),
        normalised_loss=fmean((normalised for _, normalised in losses), sizes),
        dendrogram_purity=sum(each * pairs for each, pairs in purities) / tree_pairs if tree_pairs else 1.0,
        decoded=decoded,
        notes=notes,
    )


def truths_of(labels: Iterable[Label], set_number: int = 0) -> list[Truth]:
    return [
        Truth(f"{set_number}:{each.batch}", f"{set_number}:{each.family}", each.kind != "spam")
        for each in labels
    ]


def _sets(stream: Sequence[Label], decoder: Decoder) -> list[Sequence[Label]]:
    """Cuts a stream into consecutive sets of equal size."""
    count = 1 if decoder is Decoder.INDEXED else math.ceil(len(stream) / decoders.MAX_SET)
    return [
        stream[start:end] for start, end in pairwise(len(stream) * at // count for at in range(count + 1))
    ]


def _fingerprints(
    labels: Sequence[Label], model: Model, keep_text: bool, advance: Callable[[int], object]
) -> list[Fingerprint]:
    mails = [each.fingerprint for each in read_stream(labels, lambda: advance(1), model)]
    return mails if keep_text else [each._replace(subject="") for each in mails]


def _purity(tree: Tree, batches: list[str]) -> tuple[float, int]:
    """Returns the dendrogram purity, and the number of pairs that it is the mean over."""
    leaves = batches[-tree.items :]
    return dendrogram_purity(tree, leaves), sum(math.comb(size, 2) for size in Counter(leaves).values())


def _notes(streams: Sequence[Sequence[Label]], sets: list[Sequence[Label]], decoder: Decoder) -> list[str]:
    notes = []
    if len(sets) > len(streams):
        notes.append(
            f"The {decoder} decoder compares all pairs, and takes at most {decoders.MAX_SET:,} mails at once."
            f" The mail was cut into {len(sets)} consecutive sets, each scored as a stream of its own."
        )
    if any(decoders.paired(len(each), decoder) < len(each) for each in sets):
        notes.append(
            f"Dendrogram purity needs all pairs, and is of a stream's last {decoders.INDEXED_TREE_MAILS:,}"
            " mails. Any other decoder gives it for all."
        )
    if unsaid := sum(not label.kind for each in sets for label in each):
        notes.append(f"Mails without a kind ({unsaid:,}) count as legitimate, so each lone one is personal.")
    return notes
