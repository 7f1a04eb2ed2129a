"""Counting two models' mistakes on the same examples, and saying whether the new one is worse."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from mailflock.engine.model import Model
from mailflock.learning.retraining.examples import Example, scores_of

# The regression set is made of close calls, of which any change to a model tips a few. These shares of
# its pairs may go wrong besides, over all retrainings together; less for wrong joins, the costly error.
_MORE_JOINED = 0.01
_MORE_MISSED = 0.02
_VERBS = ("wrongly joins", "misses")


class Mistakes(NamedTuple):
    joined: int
    missed: int


@dataclass(frozen=True, slots=True)
class Comparison:
    name: str
    apart: int
    together: int
    """How many examples there are of each kind."""
    old: Mistakes
    new: Mistakes
    objections: tuple[str, ...]
    """Why the new model is worse, if it is."""

    @classmethod
    def held_out(cls, name: str, examples: Sequence[Example], old: Model, new: NDArray[np.float64]) -> Self:
        """Compares two models on examples. `new` has each one's score by a model not trained on it."""
        before, after = _mistakes(examples, scores_of(examples, old)), _mistakes(examples, new)
        objection = f"it makes {sum(after):,} mistakes on {name.lower()}, where the old makes {sum(before):,}"
        return cls(name, *_kinds(examples), before, after, (objection,) if sum(after) > sum(before) else ())

    @classmethod
    def regression(cls, tests: Sequence[Example], old: Model, new: Model, origin: Model) -> Self:
        """Compares two models on the tests. The allowance also counts from `origin`, so it is spent once."""
        before, after, first = (_mistakes(tests, scores_of(tests, each)) for each in (old, new, origin))
        apart, together = _kinds(tests)
        allowances = (int(_MORE_JOINED * apart), int(_MORE_MISSED * together))
        limits = [
            max(now, min(now, at_first) + allowance)
            for now, at_first, allowance in zip(before, first, allowances, strict=True)
        ]
        objections = tuple(
            f"it {verb} {count:,} pairs of the regression set, and at most {limit:,} are allowed"
            for verb, count, limit in zip(_VERBS, after, limits, strict=True)
            if count > limit
        )
        return cls("Regression set", apart, together, before, after, objections)


def objections_to(held_out: Sequence[Comparison], regression: Comparison) -> list[str]:
    """Says why a retrained model is worse. Even a small loss must buy fewer mistakes on what was held out."""
    comparisons = [*held_out, regression]
    if objections := [objection for each in comparisons for objection in each.objections]:
        return objections
    if any(sum(each.new) < sum(each.old) for each in held_out):
        return []
    losses = [
        f"{verb} {new - old:,} more ({each.name.lower()})"
        for each in comparisons
        for verb, old, new in zip(_VERBS, each.old, each.new, strict=True)
        if new > old
    ]
    return [f"there is no gain on what was held out, and it {' and '.join(losses)}"] if losses else []


def _kinds(examples: Sequence[Example]) -> tuple[int, int]:
    together = sum(each.together for each in examples)
    return len(examples) - together, together


def _mistakes(examples: Sequence[Example], scores: NDArray[np.float64]) -> Mistakes:
    together = np.array([each.together for each in examples], np.bool_)
    return Mistakes(int(((scores > 0) & ~together).sum()), int(((scores <= 0) & together).sum()))
