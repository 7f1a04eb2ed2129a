"""From labelled streams to a model: first Φ, which is the same for every method, and then w."""

from collections.abc import Sequence
from itertools import chain

import numpy as np

from mailflock.engine.features import FEATURES
from mailflock.engine.model import FeatureMap, Model
from mailflock.errors import InputError
from mailflock.learning.labelled.streams import LabelledStream, inverse_document_frequencies
from mailflock.learning.training.boosting import Boosting, boosted_trees
from mailflock.learning.training.decisions import Decision, copies_in, decisions_in
from mailflock.learning.training.methods import Examples, fit
from mailflock.learning.training.options import Options
from mailflock.learning.training.progress import Progress, quietly


def train(
    streams: Sequence[LabelledStream],
    options: Options,
    progress: Progress = quietly,
    weights: Sequence[float] = (),
) -> Model:
    return model_from(examples_in(streams, options.seed, progress, weights), options, progress)


def examples_in(
    streams: Sequence[LabelledStream], seed: int, progress: Progress = quietly, weights: Sequence[float] = ()
) -> Examples:
    """Returns what all methods share. `weights` says how much the mail of each stream counts in the trees."""
    idf = inverse_document_frequencies(streams)
    advance = progress("Replaying the streams", len(streams))
    replayed: list[list[Decision]] = []
    for stream in streams:
        replayed.append(list(decisions_in(stream, idf, seed)))
        advance()
    decisions = list(chain(*replayed))
    if all(each.true_batch is None for each in decisions):
        raise InputError("no two mails have the same batch, so there is nothing to learn what to join from")
    if all(each.true_batch is not None and len(each.members) == 1 for each in decisions):
        raise InputError("all mails are of one family, so there is nothing to learn what to keep apart from")
    for own, stream in zip(replayed, streams, strict=True):
        own += copies_in(stream, idf)
    trees = boosted_trees(replayed, weights or [1] * len(streams), seed, Boosting(), progress)
    feature_map = FeatureMap(FEATURES, idf, trees)
    return Examples(streams, list(chain(*replayed)), feature_map)


def model_from(examples: Examples, options: Options, progress: Progress = quietly) -> Model:
    found = fit(examples, options, progress)
    trained: dict[str, str | int | float] = {
        "method": options.method.value,
        **found.facts,
        "seed": options.seed,
        "streams": len(examples.streams),
        "mails": sum(map(len, examples.streams)),
    }
    return Model(examples.feature_map, found.weights.astype(np.float32), found.linkage, trained)
