"""The hidden layer of Φ, which lets features interact.

Equal headers mean much between two spams and nothing between two colleagues, and no sum of single
features can say that. The layer is trained first, as part of a small network that tells pairs of one
batch from others, and is then frozen; the paper's trainer fits w on top.
"""

from collections.abc import Sequence

import numpy as np

from mailflock.similarity.features import FEATURES, Floats
from mailflock.training.decisions import Decision

_UNITS = 32
_STEPS = 10_000
_PAIRS_PER_STEP = 256
_LEARNING_RATE = 0.01
_WEIGHT_DECAY = 1e-4
# Hiding whole views at random keeps the layer from leaning on one that the next spammer varies.
_VIEW_DROPOUT = 0.3

_VIEWS = sorted({name.partition(".")[0] for name in FEATURES})
_VIEW_OF = np.array([_VIEWS.index(name.partition(".")[0]) for name in FEATURES])
_IS_CONTEXT = np.array([name.endswith((".both", ".one", ".smaller")) for name in FEATURES])


def train_hidden_layer(decisions: Sequence[Decision], seed: int) -> tuple[Floats, Floats]:
    """The layer's weights and biases."""
    chance = np.random.default_rng(seed)
    pairs, same, share = _pairs(decisions)
    drawn = chance.choice(len(pairs), (_STEPS, _PAIRS_PER_STEP), p=share)
    parameters = [
        chance.normal(0, len(FEATURES) ** -0.5, (len(FEATURES), _UNITS)),
        np.zeros(_UNITS),
        chance.normal(0, _UNITS**-0.5, _UNITS),
        np.zeros(1),
    ]
    means, squares = (
        [np.zeros_like(each) for each in parameters],
        [np.zeros_like(each) for each in parameters],
    )
    for step, rows in enumerate(drawn, 1):
        kept = (chance.random((len(rows), len(_VIEWS))) > _VIEW_DROPOUT)[:, _VIEW_OF] | _IS_CONTEXT
        rate = _LEARNING_RATE * (1 - step / _STEPS)
        gradients = logistic_gradients(parameters, pairs[rows] * kept, same[rows])
        for parameter, gradient, mean, square in zip(parameters, gradients, means, squares, strict=True):
            # Adam (Kingma and Ba, 2015).
            decayed = gradient + _WEIGHT_DECAY * parameter
            mean += 0.1 * (decayed - mean)
            square += 0.001 * (decayed**2 - square)
            parameter -= rate * mean / (1 - 0.9**step) / (np.sqrt(square / (1 - 0.999**step)) + 1e-8)
    # Scaled so that the SVM can reproduce the network with weights of ±1, which its regulariser prefers.
    weights, biases, outputs, _ = parameters
    scale = np.abs(outputs)
    alive = scale > 0.01
    return (weights * scale)[:, alive].astype(np.float32), (biases * scale)[alive].astype(np.float32)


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
    members = np.concatenate([each.members[each.batch_of] for each in decisions])
    # The hundredth mail of a batch teaches less than the second.
    share = members**-0.5
    return np.concatenate([each.features for each in decisions]), same, share / share.sum()
