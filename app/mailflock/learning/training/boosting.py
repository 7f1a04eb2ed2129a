"""The trees of Φ, which let features interact.

Equal headers mean much between two spams and nothing between two colleagues, and no sum of single features
can say that. The trees are boosted first, to tell pairs of one batch from others, and are then frozen. Their
sum is a score already, and any of the papers' trainers can weigh them anew.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mailflock.engine.features import FEATURES, Floats
from mailflock.engine.trees import Fork, Tree
from mailflock.learning.training.decisions import Decision
from mailflock.learning.training.progress import Progress, quietly


@dataclass(frozen=True, slots=True)
class Boosting:
    """Holds the settings of boosting. `scripts/cross-validate` can try others."""

    trees: int = 200
    leaves: int = 31
    rate: float = 0.12
    feature_share: float = 0.25
    """Each tree sees only this share of the features, so that the sum leans on none alone."""
    join_weight: float = 2.0
    """A mail has one batch to join, and a dozen to stay out of."""
    hidden_share: float = 0.05
    """For so many pairs of one batch a view is hidden, as the next spammer may vary that."""
    unthreaded_share: float = 0.15
    """So many pairs lose all signs of a thread or a list. Most personal mail in the streams is replies
    on lists, and without this the trees would know it by those signs alone."""


_PAIRS_A_BATCH = 3
_VIEWS = sorted({name.partition(".")[0] for name in FEATURES})
_VIEW_OF = np.array([_VIEWS.index(name.partition(".")[0]) for name in FEATURES])
# These describe the mails, and not their agreement.
_IS_DESCRIBING = np.array([name.endswith((".both", ".one", ".smaller")) for name in FEATURES])
_IS_OF_THREAD = np.array(
    [name.startswith(("thread", "in_thread", "reply_", "quotes", "list_mail", "patch")) for name in FEATURES]
)
_IS_OF_SUBJECT = (_VIEWS.index("subject") == _VIEW_OF) & ~_IS_DESCRIBING


def boosted_trees(
    streams: Sequence[Sequence[Decision]],
    weights: Sequence[float],
    seed: int,
    boosting: Boosting,
    progress: Progress = quietly,
) -> tuple[Tree, ...]:
    """Returns trees whose sum is the log of the odds that a pair is of one batch."""
    import lightgbm  # It takes a second to load.

    chance, advance = np.random.default_rng(seed), progress("Boosting trees", boosting.trees)
    pairs, same, worth = _pairs(streams, weights, chance)
    _hide_some(pairs, same, boosting, chance)
    options = {
        "objective": "binary",
        "num_leaves": boosting.leaves,
        "learning_rate": boosting.rate,
        "scale_pos_weight": boosting.join_weight,
        "min_data_in_leaf": min(40, len(pairs) // 50 + 1),
        "feature_fraction": boosting.feature_share,
        "lambda_l2": 5,
        "max_bin": 63,
        "seed": seed,
        # So that every machine trains the same model.
        "deterministic": True,
        "force_col_wise": True,
        "num_threads": 1,
        "verbose": -1,
    }
    data = lightgbm.Dataset(pairs, same, weight=worth / worth.mean(), params=options)
    booster = lightgbm.train(options, data, boosting.trees, callbacks=[lambda _: advance()])
    return tuple(_tree_of(each["tree_structure"]) for each in booster.dump_model()["tree_info"])


def _pairs(
    streams: Sequence[Sequence[Decision]], weights: Sequence[float], chance: np.random.Generator
) -> tuple[Floats, NDArray[np.bool_], NDArray[np.float64]]:
    """Returns a few pairs for each batch that a mail met: their features, their truth and their worth."""
    features, same, worth = [], [], []
    for stream, weight in zip(streams, weights, strict=True):
        for each in stream:
            sizes = np.bincount(each.batch_of)[each.batch_of]
            is_kept = chance.random(len(sizes)) * sizes < _PAIRS_A_BATCH
            features.append(each.features[is_kept])
            same.append(each.batch_of[is_kept] == each.true_batch)
            worth.append(weight / np.minimum(sizes[is_kept], _PAIRS_A_BATCH))
    return np.concatenate(features), np.concatenate(same), np.concatenate(worth)


def _hide_some(
    pairs: Floats, same: NDArray[np.bool_], boosting: Boosting, chance: np.random.Generator
) -> None:
    """Sets some features of some pairs to 0, as `boosting` says."""
    is_hidden = (chance.random((len(pairs), len(_VIEWS))) < boosting.hidden_share) & same[:, None]
    pairs[is_hidden[:, _VIEW_OF] & ~_IS_DESCRIBING] = 0
    is_unthreaded = chance.random(len(pairs)) < boosting.unthreaded_share
    # Two answers have one subject only because they are of one thread.
    are_answers = ~same & (pairs[:, FEATURES.index("thread.jaccard")] == 1)
    pairs[np.ix_(is_unthreaded & are_answers, _IS_OF_SUBJECT)] = 0
    pairs[np.ix_(is_unthreaded, _IS_OF_THREAD)] = 0


def _tree_of(node: dict[str, Any]) -> Tree:
    if "leaf_value" in node:
        return round(float(node["leaf_value"]), 4)
    branches = _tree_of(node["left_child"]), _tree_of(node["right_child"])
    return Fork(FEATURES[node["split_feature"]], round(node["threshold"], 5), *branches)
