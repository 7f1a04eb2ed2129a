"""The choices of training and evaluation. It imports no NumPy, so that the command line starts quickly."""

from dataclasses import dataclass
from enum import StrEnum


class Method(StrEnum):
    BOOSTED = "boosted"
    SSVM_SEQUENTIAL = "ssvm-sequential"
    SSVM_INTEGRATED = "ssvm-integrated"
    SSVM_CUTTING_PLANE = "ssvm-cutting-plane"
    PAIRWISE = "pairwise"
    EXPLINK = "explink"


class ExpLinkLoss(StrEnum):
    MARGIN = "margin"
    SLIDES = "slides"


class Decoder(StrEnum):
    INDEXED = "indexed"
    SEQUENTIAL = "sequential"
    GREEDY = "greedy"
    LP = "lp"
    HAC = "hac"


class TreeLinkage(StrEnum):
    SINGLE = "single"
    AVERAGE = "average"
    COMPLETE = "complete"
    EXPONENTIAL = "exponential"


# Dividing C by the number of mails trained on makes it suit any amount of them.
C_TIMES_MAILS = 500
# The size at which the paper could still solve Problem 2.
SET_SIZE = 50
# Φ for the pairs of such a set takes about 10 MB.
LARGEST_SET = 200
# Over all sets: about 2 GB of Φ.
MOST_PAIRS = 3_000_000
# The most mails, over all its sets, that each method fits in a minute or two. Problem 3 takes whole streams.
_MOST_MAILS = {
    Method.SSVM_INTEGRATED: 5_000,
    Method.SSVM_CUTTING_PLANE: 5_000,
    Method.PAIRWISE: 10_000,
    Method.EXPLINK: 20_000,
}
# Sets overlap, and hold each mail about this often. More would show a small stream nothing new.
_COVERAGE = 3


@dataclass(frozen=True, slots=True)
class Options:
    method: Method = Method.BOOSTED
    c: float | None = None
    seed: int = 0
    set_size: int = SET_SIZE
    sets: int | None = None
    explink_loss: ExpLinkLoss = ExpLinkLoss.MARGIN

    @property
    def takes_whole_streams(self) -> bool:
        return self.method not in _MOST_MAILS

    def c_for(self, mails: int) -> float:
        return self.c or C_TIMES_MAILS / mails

    def sets_from(self, stream_sizes: list[int]) -> list[int]:
        """Returns how many sets to draw from each stream. One that fits in a set is taken whole, once."""
        mails = sum(stream_sizes)
        wanted = self.sets or min(_MOST_MAILS[self.method], _COVERAGE * mails) / self.set_size
        return [
            max(1, round(wanted * size / mails)) if size > self.set_size else int(size > 1)
            for size in stream_sizes
        ]
