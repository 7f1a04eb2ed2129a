"""From labelled streams to a model."""

from collections.abc import Callable, Sequence

import numpy as np

from mailflock.clustering.linkage import Linkage
from mailflock.errors import InputError
from mailflock.similarity.features import FEATURES, Floats
from mailflock.similarity.model import FeatureMap, Model
from mailflock.training import ssvm_sequential
from mailflock.training.decisions import Decision, decisions_in
from mailflock.training.hidden_layer import train_hidden_layer
from mailflock.training.streams import LabelledStream, inverse_document_frequencies

# Both chosen by cross-validation. Dividing C by the number of mails makes it suit any amount of them.
MEMBER_CAP = 32
_C_TIMES_MAILS = 500

Progress = Callable[[str, int | None], Callable[[], object]]
"""Takes a stage's name and number of steps, if known, and returns what to call after each step."""


def train(streams: Sequence[LabelledStream], c: float | None, seed: int, progress: Progress) -> Model:
    mails = sum(map(len, streams))
    c = c or _C_TIMES_MAILS / mails
    idf = inverse_document_frequencies(streams)
    advance = progress("Replaying the streams", len(streams))
    decisions: list[Decision] = []
    for stream in streams:
        decisions += decisions_in(stream, idf, seed)
        advance()
    feature_map, weights = fit(decisions, idf, c, seed, progress("Solving", None))
    trained: dict[str, str | int | float] = {
        "method": "ssvm-sequential",
        "c": c,
        "seed": seed,
        "streams": len(streams),
        "mails": mails,
    }
    return Model(feature_map, weights, Linkage(MEMBER_CAP), trained)


def fit(
    decisions: Sequence[Decision], idf: Floats, c: float, seed: int, advance: Callable[[], object]
) -> tuple[FeatureMap, Floats]:
    if all(each.true_batch is None for each in decisions):
        raise InputError("no two mails have the same batch, so there is nothing to learn what to join from")
    if all(each.true_batch is not None and len(each.members) == 1 for each in decisions):
        raise InputError("all mails are of one family, so there is nothing to learn what to keep apart from")
    feature_map = FeatureMap(FEATURES, idf, *train_hidden_layer(decisions, seed))
    constraints = ssvm_sequential.constraints_of(decisions, feature_map.phi, Linkage(MEMBER_CAP))
    return feature_map, ssvm_sequential.solve(constraints, c, advance).astype(np.float32)
