"""How well assignments made on arrival agree with labels."""

from collections import Counter
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from itertools import compress
from statistics import fmean, harmonic_mean
from typing import NamedTuple


class Truth(NamedTuple):
    batch: str
    family: str
    """Items of one family but different batches count neither for nor against."""
    legitimate: bool


@dataclass(frozen=True, slots=True)
class Accuracy:
    mails: int
    b3_f1: float
    b3_precision: float
    b3_recall: float
    pair_f1: float
    caught: float
    """Of the items that repeat an earlier batch, the share put with an earlier item of it."""
    personal_joined: float
    """Of the legitimate items that belong with nothing, the share that end up with another."""
    repeats: int
    """How many items `caught` is a share of."""
    personal: int
    """How many items `personal_joined` is a share of."""


def accuracy(
    truths: Sequence[Truth], assigned: Sequence[Hashable], scored: Sequence[bool] | None = None
) -> Accuracy:
    """`scored` picks some whole families to give the figures for. The other items are still strangers."""
    items = list(zip(truths, assigned, strict=True))
    given_sizes = Counter(assigned)
    if scored is not None:
        items = list(compress(items, scored))
        truths = [truth for truth, _ in items]
    batch_sizes = Counter(truth.batch for truth in truths)
    mates = Counter((truth.batch, given) for truth, given in items)
    relatives = Counter((truth.family, given) for truth, given in items)

    right = [mates[truth.batch, given] for truth, given in items]
    strangers = [given_sizes[given] - relatives[truth.family, given] for truth, given in items]
    precision = fmean(good / (good + bad) for good, bad in zip(right, strangers, strict=True))
    recall = fmean(good / batch_sizes[truth.batch] for good, truth in zip(right, truths, strict=True))
    # Each pair is counted from both ends, which cancels out.
    right_pairs = sum(right) - len(items)
    true_pairs = sum(size * (size - 1) for size in batch_sizes.values())
    personal = [bad > 0 for bad, counts in zip(strangers, are_personal(truths), strict=True) if counts]
    repeats = len(items) - len(batch_sizes)
    return Accuracy(
        mails=len(items),
        b3_f1=harmonic_mean([precision, recall]),
        b3_precision=precision,
        b3_recall=recall,
        pair_f1=2 * right_pairs / max(1, right_pairs + sum(strangers) + true_pairs),
        # All but the first of each piece that a batch was cut into met an earlier item of that batch.
        caught=(len(items) - len(mates)) / max(1, repeats),
        personal_joined=fmean(personal or [0]),
        repeats=repeats,
        personal=len(personal),
    )


def are_personal(truths: Sequence[Truth]) -> list[bool]:
    family_sizes = Counter(truth.family for truth in truths)
    return [truth.legitimate and family_sizes[truth.family] == 1 for truth in truths]
