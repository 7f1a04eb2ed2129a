"""The worst mistakes, each shown by one pair of mails. A batch gives at most one of each sort."""

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass

from mailflock.engine.clustering.accuracy import are_personal
from mailflock.engine.model import Model
from mailflock.learning.evaluation.run import Outcome

# Bound the work in a giant batch: how many of its wrong joins are scored, and against how many mails.
_MAX_TRIED = 20
_MAX_COMPARED = 500


@dataclass(frozen=True, slots=True)
class Pair:
    earlier: Outcome
    later: Outcome
    score: float


@dataclass(frozen=True, slots=True)
class WrongJoin:
    """A found batch that mixes families."""

    pair: Pair
    size: int
    strangers: int
    """Its mails outside its largest family."""
    personal: int


@dataclass(frozen=True, slots=True)
class Miss:
    """A labelled batch that was found in pieces."""

    pair: Pair
    size: int
    pieces: int


def wrong_joins(outcomes: Sequence[Outcome], model: Model) -> list[WrongJoin]:
    """Worst first: by personal mails, then by strangers, then by how sure the model was."""
    flags = are_personal([each.truth for each in outcomes])
    personal = {each.truth.family for each, flag in zip(outcomes, flags, strict=True) if flag}
    joins = []
    for mails in _grouped(outcomes, lambda each: each.found):
        families = Counter(each.truth.family for each in mails)
        if len(families) > 1:
            newcomers = _newcomers(mails, lambda each: each.truth.family)
            newcomers.sort(key=lambda at: mails[at].truth.family not in personal)
            pair = max(
                (_nearest(mails[at], mails[:at], model) for at in newcomers[:_MAX_TRIED]),
                key=lambda each: (
                    bool({each.earlier.truth.family, each.later.truth.family} & personal),
                    each.score,
                ),
            )
            strangers = len(mails) - max(families.values())
            joins.append(WrongJoin(pair, len(mails), strangers, len(personal.intersection(families))))
    return sorted(joins, key=lambda each: (each.personal, each.strangers, each.pair.score), reverse=True)


def misses(outcomes: Sequence[Outcome], model: Model) -> list[Miss]:
    """Worst first: by pieces, then by size, then by how sure the model was."""
    found = []
    for mails in _grouped(outcomes, lambda each: each.truth.batch):
        pieces = Counter(each.found for each in mails)
        if len(pieces) > 1:
            at = max(_newcomers(mails, lambda each: each.found), key=lambda at: pieces[mails[at].found])
            found.append(Miss(_nearest(mails[at], mails[:at], model), len(mails), len(pieces)))
    return sorted(found, key=lambda each: (-each.pieces, -each.size, each.pair.score))


def _grouped(outcomes: Sequence[Outcome], key: Callable[[Outcome], Hashable]) -> Iterable[list[Outcome]]:
    groups = defaultdict(list)
    for each in outcomes:
        groups[key(each)].append(each)
    return groups.values()


def _newcomers(mails: list[Outcome], key: Callable[[Outcome], Hashable]) -> list[int]:
    """Where each key but the first mail's appears for the first time."""
    firsts: dict[Hashable, int] = {}
    for at, each in enumerate(mails):
        firsts.setdefault(key(each), at)
    return list(firsts.values())[1:]


def _nearest(mail: Outcome, earlier: list[Outcome], model: Model) -> Pair:
    earlier = earlier[-_MAX_COMPARED:]
    scores = model.scores(mail.fingerprint, [each.fingerprint for each in earlier])
    return Pair(earlier[int(scores.argmax())], mail, float(scores.max()))
