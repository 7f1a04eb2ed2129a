"""The hidden layer of Φ, which lets features interact.

Equal headers mean much between two spams and nothing between two colleagues, and no sum of single
features can say that. The layer is trained first, as part of a small network that tells pairs of one
batch from others, and is then frozen; the paper's trainer fits w on top.
"""

from collections.abc import Sequence

import numpy as np

from mailflock.similarity.features import FEATURES, Floats
from mailflock.training.adam import Adam
from mailflock.training.decisions import Decision

# Networks from different seeds err in different places, so the layer is made of several.
_NETWORKS = 3
_UNITS = 64
_STEPS = 10_000
_PAIRS_PER_STEP = 256
_LEARNING_RATE = 0.01
_WEIGHT_DECAY = 3e-5
# Hiding whole views at random keeps the layer from leaning on one that the next spammer varies.
_VIEW_DROPOUT = 0.15
# Two strangers that agree a little less are still strangers. This share of their views is turned down.
_WEAKENED = 0.3
# A mail has one batch to join and a dozen to stay out of.
_JOIN_WEIGHT = 4

_VIEWS = sorted({name.partition(".")[0] for name in FEATURES})
_VIEW_OF = np.array([_VIEWS.index(name.partition(".")[0]) for name in FEATURES])
# What describes the mails rather than their agreement, and what alone tells a copy from a near miss.
_IS_FIXED = np.array(
    [name.endswith((".both", ".one", ".smaller")) or "verbatim" in name for name in FEATURES]
)


def train_hidden_layer(decisions: Sequence[Decision], seed: int) -> tuple[Floats, Floats]:
    """The layer's weights and biases."""
    chance, pairs = np.random.default_rng(seed), _pairs(decisions)
    layers = [_train(*pairs, chance) for _ in range(_NETWORKS)]
    return np.hstack([weights for weights, _ in layers]), np.hstack([biases for _, biases in layers])


def _train(
    pairs: Floats, same: np.ndarray, share: np.ndarray, chance: np.random.Generator
) -> tuple[Floats, Floats]:
    parameters = [
        chance.normal(0, len(FEATURES) ** -0.5, (len(FEATURES), _UNITS)),
        np.zeros(_UNITS),
        chance.normal(0, _UNITS**-0.5, _UNITS),
        np.zeros(1),
    ]
    optimisers = [Adam(np.full(each.shape, _LEARNING_RATE), _STEPS) for each in parameters]
    for rows in chance.choice(len(pairs), (_STEPS, _PAIRS_PER_STEP), p=share):
        gradients = logistic_gradients(parameters, _varied(pairs[rows], same[rows], chance), same[rows])
        for parameter, gradient, adam in zip(parameters, gradients, optimisers, strict=True):
            parameter += adam.step(gradient + _WEIGHT_DECAY * parameter)
            # Unused weights would decay to denormal numbers, on which processors are very slow.
            parameter[np.abs(parameter) < 1e-9] = 1e-9
    # Scaled so that the SVM can reproduce the network with weights of ±1, which its regulariser prefers.
    weights, biases, outputs, _ = parameters
    scale = np.abs(outputs)
    alive = scale > 0.01
    return (weights * scale)[:, alive].astype(np.float32), (biases * scale)[alive].astype(np.float32)


def _varied(pairs: Floats, same: np.ndarray, chance: np.random.Generator) -> np.ndarray:
    luck = chance.random((len(pairs), len(_VIEWS)))
    factors = np.where(same[:, None], luck > _VIEW_DROPOUT, np.minimum(luck / _WEAKENED, 1))
    varied: np.ndarray = np.where(_IS_FIXED, pairs, pairs * factors[:, _VIEW_OF])
    return varied


def logistic_gradients(parameters: list[np.ndarray], pairs: np.ndarray, same: np.ndarray) -> list[np.ndarray]:
    """Of the mean logistic loss, for the layer's weights and biases and the output's weights and bias."""
    weights, biases, outputs, constant = parameters
    hidden = np.maximum(pairs @ weights + biases, 0)
    error = (0.5 + 0.5 * np.tanh((hidden @ outputs + constant) / 2) - same) / len(pairs)
    back = np.outer(error, outputs) * (hidden > 0)
    return [pairs.T @ back, back.sum(axis=0), hidden.T @ error, error.sum(keepdims=True)]


def _pairs(decisions: Sequence[Decision]) -> tuple[Floats, np.ndarray, np.ndarray]:
    """Each pair's features, whether it is of one batch, and how often to draw it."""
    same = np.concatenate([each.batch_of == each.true_batch for each in decisions])
    exemplars = np.concatenate([np.bincount(each.batch_of)[each.batch_of] for each in decisions])
    share = np.where(same, _JOIN_WEIGHT, 1) / exemplars
    return np.concatenate([each.features for each in decisions]), same, share / share.sum()
