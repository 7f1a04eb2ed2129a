"""The worst mistakes, each shown by one pair of mails. A batch gives at most one of each sort."""

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass

from mailflock.engine.clustering.accuracy import are_personal
from mailflock.engine.model import Model
from mailflock.learning.evaluation.run import DecodedMail

# Bound the work in a giant batch: how many of its wrong joins are scored, and against how many mails.
_MAX_TRIED = 20
_MAX_COMPARED = 500


@dataclass(frozen=True, slots=True)
class Pair:
    earlier: DecodedMail
    later: DecodedMail
    score: float


@dataclass(frozen=True, slots=True)
class WrongJoin:
    """Describes a found batch that mixes families."""

    pair: Pair
    size: int
    strangers: int
    """Its mails outside its largest family."""
    personal: int


@dataclass(frozen=True, slots=True)
class Miss:
    """Describes a labelled batch that was found in pieces."""

    pair: Pair
    size: int
    pieces: int


def wrong_joins(all_mails: Sequence[DecodedMail], model: Model) -> list[WrongJoin]:
    """Returns the wrong joins, worst first: by personal mails, strangers, and the model's certainty."""
    flags = are_personal([each.truth for each in all_mails])
    personal = {each.truth.family for each, flag in zip(all_mails, flags, strict=True) if flag}
    joins = []
    for mails in _grouped(all_mails, lambda each: each.found):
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


def misses(all_mails: Sequence[DecodedMail], model: Model) -> list[Miss]:
    """Returns the misses, worst first: by pieces, then by size, then by how sure the model was."""
    found = []
    for mails in _grouped(all_mails, lambda each: each.truth.batch):
        pieces = Counter(each.found for each in mails)
        if len(pieces) > 1:
            at = max(_newcomers(mails, lambda each: each.found), key=lambda at: pieces[mails[at].found])
            found.append(Miss(_nearest(mails[at], mails[:at], model), len(mails), len(pieces)))
    return sorted(found, key=lambda each: (-each.pieces, -each.size, each.pair.score))


def _grouped(
    all_mails: Sequence[DecodedMail], key: Callable[[DecodedMail], Hashable]
) -> Iterable[list[DecodedMail]]:
    groups = defaultdict(list)
    for each in all_mails:
        groups[key(each)].append(each)
    return groups.values()


def _newcomers(mails: list[DecodedMail], key: Callable[[DecodedMail], Hashable]) -> list[int]:
    """Returns the positions at which each key but the first mail's appears for the first time."""
    firsts: dict[Hashable, int] = {}
    for at, each in enumerate(mails):
        firsts.setdefault(key(each), at)
    return list(firsts.values())[1:]


def _nearest(mail: DecodedMail, earlier: list[DecodedMail], model: Model) -> Pair:
    earlier = earlier[-_MAX_COMPARED:]
    scores = model.scores(mail.fingerprint, [each.fingerprint for each in earlier])
    return Pair(earlier[int(scores.argmax())], mail, float(scores.max()))
