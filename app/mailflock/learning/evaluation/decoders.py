"""Every decoder behind one signature: from a set of mails to its batches at any strictness."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from importlib.util import find_spec

import numpy as np

from mailflock.engine.clustering.agglomerative import Tree, build_tree, cut_tree
from mailflock.engine.clustering.greedy import decode_greedily
from mailflock.engine.clustering.merging import Similarity
from mailflock.engine.clustering.sequential import decode_sequentially
from mailflock.engine.decide import Policy, decide
from mailflock.engine.ids import ID_BYTES
from mailflock.engine.member import Member
from mailflock.engine.model import Model
from mailflock.errors import InputError
from mailflock.learning.training.options import Decoder, TreeLinkage
from mailflock.reading.fingerprint import Fingerprint
from mailflock.store.look_up import look_up
from mailflock.store.members import enter
from mailflock.store.memory import MemoryWindow
from mailflock.store.stream import Stream
from mailflock.store.sweeping import trim
from mailflock.store.transaction import Transaction

# All pairs of this many mails take about a minute to score, and their tree under 1 GB.
MAX_SET = 5000
# The indexed decoder needs no tree. All pairs of more mails would take far longer than it does itself.
INDEXED_TREE_MAILS = 1000
# Far beyond any trained value, and small enough that α times a score keeps its precision.
_MAX_ALPHA = 1e6

_ALPHAS = {TreeLinkage.SINGLE: math.inf, TreeLinkage.AVERAGE: 0.0, TreeLinkage.COMPLETE: -math.inf}


@dataclass(frozen=True, slots=True)
class Decoding:
    """Holds a decoder with all that it needs."""

    decoder: Decoder
    model: Model
    window_size: int
    linkage: TreeLinkage = TreeLinkage.EXPONENTIAL
    alpha: float | None = None
    """For exponential linkage, instead of the model's."""

    def __post_init__(self) -> None:
        if self.decoder is Decoder.LP and not find_spec("scipy"):
            raise InputError(
                'the lp decoder needs SciPy: in a clone of mailflock, run pip install ".[train]"'
            )
        if self.alpha is not None and not abs(self.alpha) <= _MAX_ALPHA:
            raise InputError(f"alpha must be a number within ±{_MAX_ALPHA:,.0f}, not {self.alpha}")

    @property
    def tree_alpha(self) -> float:
        return _ALPHAS.get(self.linkage, self.model.linkage.alpha if self.alpha is None else self.alpha)


def decode_indexed(mails: Sequence[Fingerprint], model: Model, window_size: int) -> list[int]:
    """Returns each mail's batch as the service finds it, with a window in memory."""
    stream = Stream("evaluation", MemoryWindow(), window_size)
    numbers: dict[bytes, int] = {}
    members = (Member(at.to_bytes(ID_BYTES), at, 0.0, mail) for at, mail in enumerate(mails))
    return [numbers.setdefault(replay(member, stream, model), len(numbers)) for member in members]


def replay(member: Member, stream: Stream, model: Model) -> bytes:
    """Puts a mail that is fingerprinted already in a window that nobody else writes to. Returns its batch."""
    nearby = look_up(tx := Transaction(stream), member)
    enter(tx, decision := decide(member, nearby, model, Policy()), nearby.postings)
    tx.commit()
    if stream.known_mails > stream.most_mails:
        trim(stream)
    return decision.member.batch_id


def all_pairs(mails: Sequence[Fingerprint], model: Model, advance: Callable[[int], object]) -> Similarity:
    """Returns the score of every pair of mails. `advance` is told how many more pairs are done."""
    similarity = np.zeros((len(mails), len(mails)), np.float32)
    for at in range(1, len(mails)):
        similarity[at, :at] = similarity[:at, at] = model.scores(mails[at], mails[:at])
        advance(at)
    return similarity


@dataclass(frozen=True, slots=True)
class ScoredSet:
    """Holds what decoding a set at one strictness can share with decoding it at another."""

    decoding: Decoding
    mails: Sequence[Fingerprint]
    similarity: Similarity
    """Of the last `tree.items` mails, which are all of them unless the decoder is the indexed one."""
    tree: Tree

    @classmethod
    def of(
        cls, mails: Sequence[Fingerprint], decoding: Decoding, advance: Callable[[int], object]
    ) -> "ScoredSet":
        similarity = all_pairs(mails[-paired(len(mails), decoding.decoder) :], decoding.model, advance)
        return cls(decoding, mails, similarity, build_tree(similarity, decoding.tree_alpha))

    def decode(self, strictness: float) -> tuple[list[int], list[str]]:
        """Returns each mail's batch, and what the decoder has to say about the size of the set."""
        model = self.decoding.model
        notes: list[str] = []
        match self.decoding.decoder:
            case Decoder.INDEXED:
                return decode_indexed(self.mails, model.stricter(strictness), self.decoding.window_size), []
            case Decoder.SEQUENTIAL:
                batches = decode_sequentially(self.similarity - strictness, model.linkage)
            case Decoder.GREEDY:
                batches = decode_greedily(self.similarity - strictness)
            case Decoder.HAC:
                batches = cut_tree(self.tree, strictness)
            case Decoder.LP:
                from mailflock.learning.evaluation.bounded_lp import decode_by_bounded_lp

                batches, notes = decode_by_bounded_lp(self.similarity - strictness)
        return batches.tolist(), notes


def paired(mails: int, decoder: Decoder) -> int:
    """Returns how many mails of a set have all their pairs scored."""
    return min(mails, INDEXED_TREE_MAILS) if decoder is Decoder.INDEXED else mails
