"""From lessons to a new model, with the comparisons that say whether it may be published."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from mailflock.engine.model import Model
from mailflock.errors import InputError
from mailflock.features.models.files import load_model
from mailflock.learning.retraining.comparison import Comparison, objections_to
from mailflock.learning.retraining.examples import Example, scores_of
from mailflock.learning.retraining.fitting import fitted
from mailflock.learning.retraining.lessons import Lesson
from mailflock.learning.retraining.regression_set import RegressionSet

# Fewer leave nothing to train on once one is held out.
LEAST_CORRECTIONS = 3
LEAST_LABELLED = 20
_FOLDS = 5
# In a model's file: the time of the latest correction that it was trained on.
_UNTIL = "corrections_until"


@dataclass(frozen=True, slots=True)
class Candidate:
    model: Model
    comparisons: list[Comparison]
    new_corrections: int
    objections: list[str]
    """Why it is worse than the model in use, if it is."""


def origin_of(configured: Model) -> Model:
    """Returns the model that losses count from, also if each `retrain --out` became the next --model."""
    return load_model(None) if _UNTIL in configured.trained else configured


def retrained(
    model: Model,
    corrections: Sequence[Lesson],
    labelled: Sequence[Lesson],
    regression: RegressionSet,
    strictness: float = 0.0,
    origin: Model | None = None,
) -> Candidate:
    """Trains and judges at `strictness`, as the corrections were made. No model here includes it.

    `origin` is the model before any retraining, if that is not `model`.
    """
    until = float(learned) if isinstance(learned := model.trained.get(_UNTIL), int | float) else 0.0
    # What the model in use was trained on cannot be held out from a model that starts from it.
    fresh = [each for each in corrections if (each.time or 0) > until]
    _check_enough(len(fresh), len(corrections), labelled)
    old, lessons = model.stricter(strictness), [*corrections, *labelled]

    held_out = {"Held-out corrections": fresh, "Held-out labelled mail": labelled}
    scores: dict[Lesson, NDArray[np.float64]] = {}
    for fold in _folds([*fresh, *labelled]):
        without = fitted(old, _all_but(lessons, fold), regression.anchors)
        scores |= {each: scores_of(each.examples, without) for each in fold}
    comparisons = [
        Comparison.held_out(name, _all_but(group, []), old, np.concatenate([scores[each] for each in group]))
        for name, group in held_out.items()
        if group
    ]

    new = fitted(old, _all_but(lessons, []), regression.anchors)
    on_regression = Comparison.regression(regression.tests, old, new, (origin or model).stricter(strictness))
    latest = max([until, *(each.time or 0 for each in corrections)])
    trained = model.trained | {"corrections": len(corrections), _UNTIL: latest}
    new = replace(new.stricter(-strictness), trained=trained)
    return Candidate(
        new, [*comparisons, on_regression], len(fresh), objections_to(comparisons, on_regression)
    )


def _check_enough(fresh: int, corrections: int, labelled: Sequence[Lesson]) -> None:
    decisions = sum(len(each.examples) for each in labelled)
    if fresh >= LEAST_CORRECTIONS or decisions >= LEAST_LABELLED:
        return
    found = f"found {fresh}"
    if fresh < corrections:
        found += f" besides the {corrections - fresh} that the model in use has learned from"
    if labelled:
        found += ", and too few labelled mails to make up for that"
    raise InputError(
        f"retraining needs at least {LEAST_CORRECTIONS} corrections that no later one undoes, and {found}:"
        f" make {LEAST_CORRECTIONS - fresh} more with `mailflock merge`, `split` or `confirm`,"
        f" or give {LEAST_LABELLED} or more labelled mails with --labels"
    )


def _folds(lessons: Sequence[Lesson]) -> Iterator[Sequence[Lesson]]:
    return (lessons[at::_FOLDS] for at in range(min(_FOLDS, len(lessons))))


def _all_but(lessons: Sequence[Lesson], held_out: Sequence[Lesson]) -> list[Example]:
    """Returns the other lessons' examples, less those of the same pairs, which would give the answer away."""
    pairs = {pair for lesson in held_out for each in lesson.pairs for pair in each}
    return [example for each in lessons if each not in held_out for example in each.without(pairs)]
