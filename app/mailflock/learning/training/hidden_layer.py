"""The hidden layer of Φ, which lets features interact.

Equal headers mean much between two spams and nothing between two colleagues, and no sum of single
features can say that. The layer is trained first, as part of a small network that tells pairs of one
batch from others, and is then frozen; the paper's trainer fits w on top.
"""

from collections.abc import Sequence

import numpy as np

from mailflock.engine.features import FEATURES, Floats
from mailflock.learning.training.decisions import Decision
from mailflock.learning.training.progress import Advance, Progress, quietly
from mailflock.learning.training.solvers.adam import Adam

# Networks from different seeds err in different places, so the layer is made of several.
_NETWORKS = 3
_UNITS = 96
# One step for each pair, within these bounds.
_LEAST_STEPS, _MOST_STEPS = 2000, 25_000
_PAIRS_PER_STEP = 256
_LEARNING_RATE = 0.01
_WEIGHT_DECAY = 1e-5
# Hiding whole views at random keeps the layer from leaning on one that the next spammer varies.
_VIEW_DROPOUT = 0.1
# Two strangers that agree a little less are still strangers. This share of their views is turned down.
_WEAKENED = 0.3
# Drawn once, as drawing for each pair would take longer than the training itself.
_VARIATIONS = 4096
# A mail has one batch to join and a dozen to stay out of.
_JOIN_WEIGHT = 8

_VIEWS = sorted({name.partition(".")[0] for name in FEATURES})
_VIEW_OF = np.array([_VIEWS.index(name.partition(".")[0]) for name in FEATURES])
# Campaigns vary these by themselves. Where one does not, only that may tell it from its tool's others.
_IS_NEVER_HIDDEN = np.isin(_VIEWS, ("link_domains", "subject", "enclosed"))
_IS_TEXT = np.isin(_VIEWS, ("words", "phrases", "letters", "opening", "closing"))
# What describes the mails rather than their agreement, and what alone tells a copy from a near miss.
_DESCRIBING, _EXACT = (".both", ".one", ".smaller"), ("verbatim", "thread")
_IS_FIXED = np.array([name.endswith(_DESCRIBING) or name.startswith(_EXACT) for name in FEATURES])


def train_hidden_layer(
    streams: Sequence[Sequence[Decision]], seed: int, progress: Progress = quietly
) -> tuple[Floats, Floats]:
    """Returns the layer's weights and biases."""
    chance, pairs = np.random.default_rng(seed), _pairs(streams)
    steps = min(_MOST_STEPS, max(_LEAST_STEPS, len(pairs[0])))
    advance = progress("Training the hidden layer", _NETWORKS * steps)
    layers = [_train(*pairs, steps, chance, advance) for _ in range(_NETWORKS)]
    return np.hstack([weights for weights, _ in layers]), np.hstack([biases for _, biases in layers])


def _train(
    pairs: Floats,
    same: np.ndarray,
    share: np.ndarray,
    steps: int,
    chance: np.random.Generator,
    advance: Advance,
) -> tuple[Floats, Floats]:
    start = [
        chance.normal(0, len(FEATURES) ** -0.5, (len(FEATURES), _UNITS)),
        np.zeros(_UNITS),
        chance.normal(0, _UNITS**-0.5, _UNITS),
        np.zeros(1),
    ]
    parameters = [each.astype(np.float32) for each in start]
    optimisers = [Adam(np.full_like(each, _LEARNING_RATE), steps) for each in parameters]
    variations = _variations(chance)
    for rows in chance.choice(len(pairs), (steps, _PAIRS_PER_STEP), p=share):
        varied = (
            pairs[rows] * variations[same[rows].astype(int), chance.integers(_VARIATIONS, size=len(rows))]
        )
        gradients = logistic_gradients(parameters, varied, same[rows])
        for parameter, gradient, adam in zip(parameters, gradients, optimisers, strict=True):
            parameter += adam.step(gradient + _WEIGHT_DECAY * parameter)
            # Unused weights would decay to denormal numbers, on which processors are very slow.
            parameter[np.abs(parameter) < 1e-9] = 1e-9
        advance()
    # Scaled so that the SVM can reproduce the network with weights of ±1, which its regulariser prefers.
    weights, biases, outputs, _ = parameters
    scale = np.abs(outputs)
    alive = scale > 0.01
    return (weights * scale)[:, alive].astype(np.float32), (biases * scale)[alive].astype(np.float32)


def _variations(chance: np.random.Generator) -> Floats:
    """Returns rows of factors for the features: those for strangers, then those for pairs of one batch."""
    luck = chance.random((_VARIATIONS, len(_VIEWS)))
    factors = np.stack([np.minimum(luck / _WEAKENED, 1), (luck > _VIEW_DROPOUT) | _IS_NEVER_HIDDEN])
    # Views of the text fall together, or no strangers would ever share everything but their words.
    factors[0][:, _IS_TEXT] *= np.clip(chance.random((_VARIATIONS, 1)) / _WEAKENED * 2 - 1, 0, 1)
    return np.where(_IS_FIXED, 1, factors[:, :, _VIEW_OF]).astype(np.float32, order="C")


def logistic_gradients(parameters: list[np.ndarray], pairs: np.ndarray, same: np.ndarray) -> list[np.ndarray]:
    """Returns the mean logistic loss's gradients for the weights and biases of the layer and the output."""
    weights, biases, outputs, constant = parameters
    hidden = np.maximum(pairs @ weights + biases, 0)
    error = (0.5 + 0.5 * np.tanh((hidden @ outputs + constant) / 2) - same) / len(pairs)
    back = np.outer(error, outputs) * (hidden > 0)
    return [pairs.T @ back, back.sum(axis=0), hidden.T @ error, error.sum(keepdims=True)]


def _pairs(streams: Sequence[Sequence[Decision]]) -> tuple[Floats, np.ndarray, np.ndarray]:
    """Returns each pair's features, whether it is of one batch, and how often to draw it."""
    decisions = [each for stream in streams for each in stream]
    # The mails of a stream have much in common, so four times as many count only twice as much.
    worth = [np.full(len(each.batch_of), len(stream) ** -0.5) for stream in streams for each in stream]
    same = np.concatenate([each.batch_of == each.true_batch for each in decisions])
    exemplars = np.concatenate([np.bincount(each.batch_of)[each.batch_of] for each in decisions])
    share = np.where(same, _JOIN_WEIGHT, 1) * np.concatenate(worth) / exemplars
    return np.concatenate([each.features for each in decisions]), same, share / share.sum()
