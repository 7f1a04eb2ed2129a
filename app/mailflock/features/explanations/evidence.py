"""A pair's score, shared out among the parts of a mail. No I/O.

The trees make features interact, so no part has a weight of its own. The shares are sampled Shapley values
(Štrumbelj and Kononenko, 2014), from a pair of the same two kinds of mail that has nothing in
common. They add up to the score.
"""

from collections.abc import Callable
from dataclasses import dataclass
from operator import attrgetter

import numpy as np

from mailflock.engine.features import FEATURES, Floats, pair_features
from mailflock.engine.member import Member
from mailflock.engine.model import Model
from mailflock.features.explanations import agreement
from mailflock.features.explanations.agreement import Comparer, exactly, sampled

# For each part, its views, and what says how two mails agree in it.
_PARTS: dict[str, tuple[str, Comparer]] = {
    "Wording": (
        "words phrases letters opening closing",
        sampled(
            words="words", letters="runs of letters", opening="opening phrases", closing="closing phrases"
        ),
    ),
    "Subject": ("subject", agreement.subject),
    "Line layout": ("layout", sampled(layout="runs of line shapes")),
    "HTML structure": ("tags styles", sampled(tags="runs of tags", styles="tags as written")),
    "Headers": ("header_order header_shapes", sampled(header_order="pairs of names", header_shapes="forms")),
    "MIME structure": ("mime_tree", sampled(**{"mime_tree": "parts", "mime_tree.heads": "headers of parts"})),
    "Link domains": ("link_domains", agreement.link_domains),
    "Form of the links": ("link_shapes link_paths", sampled(link_shapes="shapes", link_paths="path words")),
    "Sender's address": ("sender", exactly("sender", attrgetter("sender"))),
    "Sender's domain": ("sender_domain", exactly("sender_domain", attrgetter("marks.domain"))),
    "Sender's name": ("sender_name", exactly("sender_name", attrgetter("sender_name"))),
    "Brand": ("brand", agreement.brand),
    "Attached files": ("attachments", agreement.files),
    "Text of the attachments": ("enclosed", sampled(enclosed="pairs of words")),
    "Form of the attachments": ("file_shapes", sampled(file_shapes="traits of names and formats")),
    "Picture": ("thumbnail detail", agreement.picture),
    "Sizes": ("picture_size", agreement.sizes),
    "Thread": ("thread", exactly("thread", lambda _: "")),
    "Exact copy": ("verbatim", agreement.copy),
}
_PART_OF = {view: part for part, (views, _) in _PARTS.items() for view in views.split()}
# What the two mails are, rather than how they agree.
_KIND = (".both", ".one", ".smaller")
_KINDS = {"in_thread": "in a thread", "quotes": "quoting", "list_mail": "from a list", "patch": "a patch"}
_NEGLIGIBLE = 0.005
_ORDERS = 16


@dataclass(frozen=True, slots=True)
class ScorePart:
    part: str
    finding: str
    weight: float
    """Its share of the score. Positive speaks for one batch."""
    is_alike: bool = False
    """The two mails really have much of this part in common, whatever its weight."""


def evidence_for(one: Member, other: Member, model: Model) -> list[ScorePart]:
    """Returns the parts of a pair's score: the weightiest first, and last what the score starts from."""
    features = pair_features(one.fingerprint, [other.fingerprint], model.feature_map.idf)[0]
    start = np.where([name.endswith(_KIND) for name in FEATURES], features, 0)
    values = dict(zip(FEATURES, features.tolist(), strict=True))
    parts: dict[str, dict[str, float]] = {part: {} for part in _PARTS}
    for name, share in zip(FEATURES, _shares(start, features, model), strict=True):
        parts[_part_of(name)][name] = float(share)
    found = [
        _evidence(part, round(sum(shares.values()), 2), one, other)
        for part, shares in sorted(parts.items(), key=lambda each: -abs(sum(each[1].values())))
        if abs(sum(shares.values())) > _NEGLIGIBLE
    ]
    base = float((model.feature_map.phi(start[None]) @ model.weights)[0])
    return [*found, ScorePart("Starting point", _starting_point(values.get), round(base, 2))]


def _shares(start: Floats, end: Floats, model: Model) -> Floats:
    """Returns each feature's share: how much the score moves when it changes, in several orders of change."""
    changed, shares = np.flatnonzero(start != end), np.zeros(len(FEATURES), np.float32)
    chance, steps = np.random.default_rng(0), np.tri(len(changed) + 1, len(changed), -1, np.bool_)
    orders = [chance.permutation(changed) for _ in range(_ORDERS // 2)]
    for order in (*orders, *(each[::-1] for each in orders)):
        rows = np.tile(start, (len(steps), 1))
        rows[:, order] = np.where(steps, end[order], start[order])
        shares[order] += np.diff(model.feature_map.phi(rows) @ model.weights) / _ORDERS
    return shares


def _part_of(feature: str) -> str:
    """Returns a feature's part. The length of a subject is a size, and says nothing of the subject."""
    view = feature.partition(".")[0]
    return "Sizes" if feature.endswith(".ratio") and view != "brand" else _PART_OF.get(view, "Sizes")


def _evidence(part: str, weight: float, one: Member, other: Member) -> ScorePart:
    words, is_alike = _PARTS[part][1](one, other)
    return ScorePart("Chance" if part == "Exact copy" and not is_alike else part, words, weight, is_alike)


def _starting_point(value: Callable[[str], float | None]) -> str:
    kinds = [
        f"{'both' if value(f'{flag}.both') else 'one'} {words}"
        for flag, words in _KINDS.items()
        if value(f"{flag}.both") or value(f"{flag}.one")
    ]
    return "two such mails with nothing in common" + (f" ({', '.join(kinds)})" if kinds else "")
