"""Telling apart two kinds of mail that the model takes for one, as an operator has by splitting them.

A kind's traits are what most of its mails have and the other kind's lack: a sender's domain, a link's domain,
phrases of the text, or part of the subject.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from mailflock.engine.features import Stack
from mailflock.reading.fingerprint import Fingerprint
from mailflock.reading.layout import SPANS

# For each view: its weight, and the fewest traits that count. A name and a weekday make up to six phrases.
_VIEWS = {"sender_domain": (2, 1), "link_domains": (2, 1), "phrases": (1, 7), "subject": (1, 7)}
_SLOTS = np.r_[tuple(SPANS[view] for view in _VIEWS)]
_SIZES = [len(np.r_[SPANS[view]]) for view in _VIEWS]
_SLOT_WEIGHTS = np.repeat([weight for weight, _ in _VIEWS.values()] / np.array(_SIZES), _SIZES)


def share_of_traits(
    mails: Sequence[Fingerprint],
    kind: Sequence[Fingerprint],
    other: Sequence[Fingerprint],
    lacking: float = 1,
) -> NDArray[np.float64]:
    """Returns each mail's share of the traits of `kind`, which the share `lacking` of `other` lacks."""
    views, own, rival = (Stack.of(each).views for each in (mails, kind, other))
    found, weights = np.zeros(len(mails)), 0
    for view, (weight, fewest) in _VIEWS.items():
        span = SPANS[view]
        values = own[:, span]
        is_usual = (values != 0) & ((values[:, None] == values).mean(axis=1) > 0.5)
        traits = (values * (is_usual & ((values[:, None] != rival[:, span]).mean(axis=1) >= lacking))).max(
            axis=0
        )
        if (count := np.count_nonzero(traits)) >= fewest:
            found += weight * ((views[:, span] == traits) & (traits != 0)).sum(axis=1) / count
            weights += weight
    return found / max(weights, 1)


def most_varied(mails: Sequence[Fingerprint], most: int) -> list[int]:
    """Returns the places of the mails that together show the most of what all of them have."""
    views = Stack.of(mails).views[:, _SLOTS]
    unseen, chosen = views != 0, list[int]()
    while len(chosen) < most and unseen.any():
        chosen.append(int((unseen @ _SLOT_WEIGHTS).argmax()))
        unseen &= views != views[chosen[-1]]
    return sorted(chosen)
