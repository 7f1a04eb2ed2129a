"""The best batch for a mail: Algorithm 1, against a few exemplars of a few candidate batches."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from mailflock.engine.batch import LoadedBatch
from mailflock.engine.comparing import is_one_of
from mailflock.engine.judging import judged_by_pin
from mailflock.engine.member import Member
from mailflock.engine.model import Model
from mailflock.engine.reach import reaches
from mailflock.kernel import native

# A pinned batch counts as a large one, or the batch that it was split from would outbid it by size.
PINNED_MEMBERS = 32
# Two corrected batches are rivals if a mail matches one at least this share as well as the other.
_RIVAL_SHARE = 0.5
_LEAST_SCORE = 0.01
VERY_SAME = math.inf
"""The score of a mail against a verdict that was given on that very mail."""


class Match(NamedTuple):
    loaded: LoadedBatch
    score: float
    pinned_score: float | None
    """The score against the frozen mails alone, or `VERY_SAME`."""
    likest: bytes
    """The batch's mail that scores best."""


def best_match(mail: Member, candidates: Sequence[LoadedBatch], model: Model) -> Match | None:
    """Returns the batch to join if its score is positive, and else the nearest miss."""
    if not candidates or not (found := native.best_matches(model, mail.fingerprint, candidates)):
        return None
    match, *pinned = found
    if not pinned and match.pinned_score is None:
        return match
    match = _as_people_decided(mail, match, pinned, model)
    if match.score > 0 and match.loaded.pin and not match.loaded.holds_back:
        return match
    return _very_same(mail, candidates, match) or match


def as_a_copy(mail: Member, loaded: LoadedBatch, model: Model) -> Match | None:
    """Returns the match of an exact copy of one of a batch's mails, as if that were still an exemplar."""
    if not (match := best_match(mail, [loaded], model)):
        return None
    return match._replace(
        score=max(match.score, float(model.scores(mail.fingerprint, [mail.fingerprint])[0]))
    )


def _as_people_decided(mail: Member, best: Match, pinned: list[Match], model: Model) -> Match:
    """Returns the best match, unless a verdict or a correction on another near batch comes before it."""
    pin = best.loaded.pin
    if not pin or not pin.groups:
        # The stream's own batch of a campaign is nearer than mail from elsewhere, and must not shelter it.
        for each in pinned:
            is_borrowed = each.loaded.pin and each.loaded.pin.is_borrowed
            is_near = is_borrowed and each.loaded.holds_back and (each.pinned_score or 0) > 0
            if is_near and reaches(mail, judged_by_pin(each.loaded), model):
                return each
    elif pin.is_borrowed:  # What a person said of this stream's own mail comes first.
        for each in pinned:
            verdict, is_borrowed = each.loaded.verdict, each.loaded.pin and each.loaded.pin.is_borrowed
            is_rival = (each.pinned_score or 0) > _RIVAL_SHARE * best.score > 0
            if verdict and not verdict.rule and not is_borrowed and is_rival:
                return each
    elif pin.corrected:
        least = max(0, _RIVAL_SHARE * best.score)
        for each in pinned:
            if each.loaded.pin and each.loaded.pin.corrected and each.score > least:
                best = _told_apart(mail, best, each)
    return best


def _told_apart(mail: Member, first: Match, second: Match) -> Match:
    """Returns the one that alone has mail like this. In doubt that is one that holds, or else the first."""
    if second.loaded.holds_back and not first.loaded.holds_back:
        first, second = second, first
    one, other = first.loaded.pinned, second.loaded.pinned
    return second if is_one_of(mail, other, one) and not is_one_of(mail, one, other) else first


def _very_same(mail: Member, candidates: Sequence[LoadedBatch], best: Match) -> Match | None:
    """Finds a hold that was given on this very mail. One with next to nothing in it scores against none."""
    for loaded in candidates:
        for each in loaded.pinned if loaded.holds_back else ():
            if each.fingerprint.views == mail.fingerprint.views:
                score = best.score if best.loaded is loaded else 0
                return Match(loaded, max(score, _LEAST_SCORE), VERY_SAME, each.id)
    return None
