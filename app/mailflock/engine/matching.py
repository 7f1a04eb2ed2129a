"""The best batch for a mail: Algorithm 1, against a few exemplars of a few candidate batches."""

import math
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace
from numpy.typing import NDArray

from mailflock.engine.marks import share_of_marks
from mailflock.engine.model import Model
from mailflock.engine.own_content import says_the_same
from mailflock.reading.fingerprint import Fingerprint
from mailflock.window.batch import LoadedBatch
from mailflock.window.pin import USUALLY_PINNED

# A pinned batch counts as a large one, or the batch that it was split from would outbid it by size.
_PINNED_MEMBERS = 32
# Two corrected batches are rivals if a mail matches one at least this share as well as the other.
_RIVAL_SHARE = 0.5
# The share of a batch's marks that a mail needs, to go there rather than to a rival that holds mail back.
_MARKS_TO_GO_FREE = 0.5
_LEAST_SCORE, _NEAREST_OF_MANY = 0.01, 8


class Match(NamedTuple):
    loaded: LoadedBatch
    score: float
    pinned_score: float | None
    """Against the frozen exemplars alone. Infinite for the very same mail as one of a verdict."""
    likest: bytes
    """The batch's mail that scores best."""


def best_match(mail: Fingerprint, candidates: list[LoadedBatch], model: Model) -> Match | None:
    """The batch to join if its score is positive, and else the nearest miss."""
    match = _best_scoring(mail, candidates, model)
    if not match or (match.score > 0 and match.loaded.pin and not match.loaded.holds_back):
        return match
    # A mail with next to nothing in it does not score even against itself.
    for loaded in (each for each in candidates if each.pin and each.holds_back):
        for same in (each for each in loaded.pinned if each.fingerprint.views == mail.views):
            score = match.score if match.loaded is loaded else 0
            return Match(loaded, max(score, _LEAST_SCORE), math.inf, same.id)
    return match


def _best_scoring(mail: Fingerprint, candidates: list[LoadedBatch], model: Model) -> Match | None:
    groups = [(each, group) for each in candidates for group in _groups(each)]
    if not groups:
        return None
    exemplars, batch_of, members = side_by_side([group for _, group in groups])
    scores = model.scores(mail, exemplars)
    choice = model.linkage.best(scores, batch_of, members)
    best = groups[choice.batch][0]

    def likest_in(loaded: LoadedBatch) -> bytes:
        own = [at for at, (each, _) in enumerate(groups) if each is loaded]
        start = sum([len(group.exemplars) for _, group in groups[: own[0]]])
        mails = [member for at in own for member in groups[at][1].exemplars]
        return mails[scores[start : start + len(mails)].argmax()].id

    nearest = Match(best, choice.score, None, likest_in(best))
    borrowed = [each for each in candidates if each.pin and each.pin.is_borrowed and each.holds_back]
    if not (best.pinned or borrowed):
        return nearest
    means = list(zip(groups, model.linkage.means(scores, batch_of).tolist(), strict=True))

    def match_with(loaded: LoadedBatch) -> Match:
        own = [(group, mean) for (each, group), mean in means if each is loaded]
        pinned_score = max(mean for group, mean in own if group.pin)
        return Match(loaded, max(mean for _, mean in own), pinned_score, likest_in(loaded))

    if not best.pinned:
        # The stream's own batch of a campaign is nearer than mail from elsewhere, and must not shelter it.
        covered = (each for each in map(match_with, borrowed) if (each.pinned_score or 0) > 0)
        reached = (each for each in covered if has_own_content(mail, each, model))
        return next(reached, nearest)
    match = match_with(best)
    if best.pin and best.pin.is_borrowed:  # What a person said of this stream's own mail comes first.
        own = (each for each in candidates if each.pin and not each.pin.is_borrowed and each.verdict)
        judged = (match_with(each) for each in own if each.pinned and each.verdict and not each.verdict.rule)
        return next(
            (each for each in judged if (each.pinned_score or 0) > _RIVAL_SHARE * match.score > 0), match
        )
    if not _is_corrected(best):
        return match
    for rival in (match_with(each) for each in candidates if each is not best and _is_corrected(each)):
        if rival.score > max(0, _RIVAL_SHARE * choice.score):
            match = _told_apart(mail, match, rival)
    return match


def _is_corrected(loaded: LoadedBatch) -> bool:
    return bool(loaded.pin and loaded.pin.corrected and loaded.pin.groups)


def _told_apart(mail: Fingerprint, first: Match, second: Match) -> Match:
    """By the marks of each. In doubt the mail stays under a verdict, or else with the first."""
    if second.loaded.holds_back and not first.loaded.holds_back:
        first, second = second, first
    kinds = [[each.fingerprint for each in match.loaded.pinned] for match in (first, second)]
    of_first, of_second = (
        share_of_marks([mail], kinds[0], kinds[1])[0],
        share_of_marks([mail], kinds[1], kinds[0])[0],
    )
    least = _MARKS_TO_GO_FREE if first.loaded.holds_back and not second.loaded.holds_back else 0
    return second if of_second > of_first and of_second >= least else first


def _groups(loaded: LoadedBatch) -> list[LoadedBatch]:
    """What is scored of a batch: its exemplars, and each group of frozen ones, which alone keep the pin."""
    if not loaded.pin:
        return [loaded] if loaded.exemplars else []
    batch = replace(loaded.batch, in_window=max(loaded.batch.in_window, _PINNED_MEMBERS))
    frozen = [LoadedBatch(batch, list(group), loaded.pin) for group in loaded.pin.groups]
    return [*frozen, LoadedBatch(batch, loaded.exemplars)] if loaded.exemplars else frozen


def side_by_side(batches: list[LoadedBatch]) -> tuple[list[Fingerprint], NDArray[np.intp], NDArray[np.intp]]:
    """All exemplars, the batch that each is from, and each batch's number of members."""
    return (
        [exemplar.fingerprint for each in batches for exemplar in each.exemplars],
        np.array([at for at, each in enumerate(batches) for _ in each.exemplars]),
        np.array([each.batch.in_window for each in batches]),
    )


def has_own_content(mail: Fingerprint, match: Match, model: Model) -> bool:
    """Judged by the mails that the batch's verdict was given on, if it holds mail back."""
    loaded = match.loaded
    pinned = loaded.pinned
    if match.pinned_score == math.inf:
        return True
    if loaded.pin and len(pinned) > USUALLY_PINNED:  # The cost grows with the square of their number.
        scores = model.scores(mail, [each.fingerprint for each in pinned])
        pinned = [pinned[at] for at in scores.argsort()[-_NEAREST_OF_MANY:]]
    others = pinned if loaded.holds_back else loaded.exemplars + pinned
    return bool(others) and says_the_same(mail, [each.fingerprint for each in others], model.feature_map.idf)
