"""Finds the batches that come nearest to one batch, which are the likely ones to merge it with."""

from mailflock.engine.batch import LoadedBatch
from mailflock.engine.model import Model
from mailflock.features.explanations.membership import Comparison, runner_up_of
from mailflock.store.stream import Stream

_ASKED = 4
# Batches that share no more than an index key score about -3 to -5.
_LEAST_NEAR = -2.0


def is_near(other: Comparison | None) -> bool:
    return other is not None and other.batch_score > _LEAST_NEAR


def nearest_batches(loaded: LoadedBatch, stream: Stream, model: Model) -> list[Comparison]:
    """Returns the runners-up of a few exemplars if they are near, the nearest first."""
    exemplars = loaded.exemplars or loaded.pinned
    asked = exemplars[:: len(exemplars) // _ASKED + 1]
    nearest: dict[str, Comparison] = {}
    runners_up = filter(None, (runner_up_of(each, loaded, stream, model) for each in asked))
    for each in sorted(filter(is_near, runners_up), key=lambda each: -each.batch_score):
        nearest.setdefault(each.batch_id, each)
    return list(nearest.values())
