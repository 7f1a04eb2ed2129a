"""Drawing small sets from streams, for the methods that need every pair of what they train on.

Fifty mails taken at random hold a few pairs of the largest campaigns and hardly one pair that is hard
to tell apart, whereas the service meets the most deceptive mail of a whole window. So a set is made
of neighbourhoods: some mails of one batch, and of the other families that look most like it.
"""

from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize
from scipy.special import expit

from mailflock.engine.features import Stack, pair_features
from mailflock.engine.model import FeatureMap
from mailflock.learning.labelled.streams import LabelledStream
from mailflock.learning.training.decisions import Decision
from mailflock.learning.training.solvers.sets import LabelledSet, Vector

# Enough to show how a batch varies, and few enough to leave room for others.
_MOST_MATES = 9
_RIVALS = 3
_MOST_MATES_OF_A_RIVAL = 3
_SHORTLIST = 64
_PILOT_DECISIONS = 3000


def pilot_weights(decisions: Sequence[Decision], feature_map: FeatureMap, seed: int) -> Vector:
    """Returns a rough w, by logistic regression on the decoder's pairs, to say which mails look alike."""
    drawn = [
        decisions[at] for at in np.random.default_rng(seed).permutation(len(decisions))[:_PILOT_DECISIONS]
    ]
    phi = np.concatenate([feature_map.phi(each.features) for each in drawn]).astype(np.float64)
    signs = np.concatenate([np.where(each.batch_of == each.true_batch, 1, -1) for each in drawn])

    def objective(weights: Vector) -> tuple[float, Vector]:
        margins = signs * (phi @ weights)
        value = weights @ weights / 2 + np.logaddexp(0, -margins).sum()
        return value, weights - (signs * expit(-margins)) @ phi

    start = np.zeros(phi.shape[1])
    return np.asarray(minimize(objective, start, jac=True, method="L-BFGS-B", options={"maxiter": 100}).x)


def hard_sets(
    stream: LabelledStream, size: int, feature_map: FeatureMap, pilot: Vector, chance: np.random.Generator
) -> Iterator[LabelledSet]:
    """Yields sets of mails that look alike, without end."""
    around = _neighbourhoods(stream, feature_map, pilot, chance)
    while True:
        chosen: dict[int, None] = {}
        while len(chosen) < min(size, len(stream)):
            chosen |= dict.fromkeys(next(around))
        yield labelled_set([stream[at] for at in sorted(list(chosen)[:size])], feature_map)


def labelled_set(mails: LabelledStream, feature_map: FeatureMap) -> LabelledSet:
    prints = [mail.fingerprint for mail in mails]
    rows = [pair_features(prints[at], prints[at + 1 :], feature_map.idf) for at in range(len(mails) - 1)]
    return LabelledSet(feature_map.phi(np.concatenate(rows)), *numbered_labels(mails))


def numbered_labels(mails: LabelledStream) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """Returns the mails' batches and families as numbers."""
    batches = np.unique([mail.batch for mail in mails], return_inverse=True)[1]
    return batches, np.unique([mail.family for mail in mails], return_inverse=True)[1]


def _neighbourhoods(
    stream: LabelledStream, feature_map: FeatureMap, pilot: Vector, chance: np.random.Generator
) -> Iterator[list[int]]:
    batches, families = numbered_labels(stream)
    views = Stack.of([mail.fingerprint for mail in stream]).views
    # The hundredth mail of a batch teaches less than the second.
    shares = np.bincount(batches)[batches] ** -0.5

    def with_mates(mail: int, most: int) -> list[int]:
        mates = chance.permutation(np.flatnonzero(batches == batches[mail]))
        return [mail, *mates[: chance.integers(most) + 1].tolist()]

    def rivals(mail: int) -> list[int]:
        # Counting equal bytes is crude, but far cheaper than Φ for a whole stream.
        strangers = np.flatnonzero(families != families[mail])
        agreement = ((views == views[mail]) & (views[mail] != 0)).sum(axis=1)
        ranked = strangers[np.argsort(-agreement[strangers], kind="stable")]
        shortlist = ranked[np.sort(np.unique(batches[ranked], return_index=True)[1])[:_SHORTLIST]]
        if not len(shortlist):
            return []
        others = [stream[at].fingerprint for at in shortlist]
        scores = feature_map.phi(pair_features(stream[mail].fingerprint, others, feature_map.idf)) @ pilot
        return list(shortlist[np.argsort(-scores, kind="stable")[:_RIVALS]].tolist())

    while True:
        mail = int(chance.choice(len(stream), p=shares / shares.sum()))
        yield with_mates(mail, _MOST_MATES) + [
            each for rival in rivals(mail) for each in with_mates(rival, _MOST_MATES_OF_A_RIVAL)
        ]
