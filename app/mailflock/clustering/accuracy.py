"""How well assignments made on arrival agree with labels."""

from collections import Counter
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from statistics import fmean, harmonic_mean
from typing import NamedTuple


class Truth(NamedTuple):
    batch: str
    family: str
    """Items of one family but different batches count neither for nor against."""
    legitimate: bool


@dataclass(frozen=True, slots=True)
class Accuracy:
    b3_f1: float
    caught: float
    """Of the items that repeat an earlier batch, the share put with an earlier item of it."""
    personal_joined: float
    """Of the legitimate items that belong with nothing, the share that end up with another."""


def accuracy(truths: Sequence[Truth], assigned: Sequence[Hashable]) -> Accuracy:
    items = list(zip(truths, assigned, strict=True))
    batch_sizes = Counter(truth.batch for truth in truths)
    family_sizes = Counter(truth.family for truth in truths)
    given_sizes = Counter(assigned)
    mates = Counter((truth.batch, given) for truth, given in items)
    relatives = Counter((truth.family, given) for truth, given in items)

    right = [mates[truth.batch, given] for truth, given in items]
    strangers = [given_sizes[given] - relatives[truth.family, given] for truth, given in items]
    precision = fmean(good / (good + bad) for good, bad in zip(right, strangers, strict=True))
    recall = fmean(good / batch_sizes[truth.batch] for good, truth in zip(right, truths, strict=True))
    personal = [
        bad > 0
        for truth, bad in zip(truths, strangers, strict=True)
        if truth.legitimate and family_sizes[truth.family] == 1
    ]
    # All but the first of each piece that a batch was cut into met an earlier item of that batch.
    caught = (len(items) - len(mates)) / max(1, len(items) - len(batch_sizes))
    return Accuracy(harmonic_mean([precision, recall]), caught, fmean(personal or [0]))
