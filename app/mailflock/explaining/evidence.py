"""A pair's score, shared out among the parts of a mail. No I/O.

The hidden layer makes features interact, so no part has a weight of its own. The shares are integrated
gradients (Sundararajan, Taly and Yan, 2017), from a pair of the same two kinds of mail that has nothing in
common. They add up to the score.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from mailflock.similarity.features import FEATURES, Floats, pair_features
from mailflock.similarity.fingerprint import Fingerprint
from mailflock.similarity.model import Model

# For each part, its views. The first says how alike the two mails are in it.
_PARTS = {
    "Wording": "words phrases letters opening closing",
    "Subject": "subject",
    "Line layout": "layout lines",
    "HTML structure": "tags styles",
    "Headers": "header_order header_shapes",
    "MIME structure": "mime_tree",
    "Link domains": "link_domains",
    "Form of the links": "link_shapes link_paths links",
    "Sender's domain": "sender_domain brand",
    "Sender's name and address": "sender sender_name",
    "Attached files": "attachments",
    "Form of the attachments": "file_shapes inline_pictures",
    "Picture": "thumbnail detail",
    "Size of the picture": "picture_width picture_height picture_size picture_bytes",
    "Exact copy": "verbatim",
}
_PART_OF = {view: part for part, views in _PARTS.items() for view in views.split()}
_LIKENESS = ((0.98, "the same"), (0.7, "nearly the same"), (0.35, "much alike"), (0.1, "a little alike"))
# In one of a part's other views, such as the name beside an address that differs.
_PARTLY = 0.35
# What the two mails are, rather than how they agree.
_KIND = (".both", ".one", ".smaller")
_KINDS = {"in_thread": "in a thread", "quotes": "quoting", "list_mail": "from a list", "patch": "a patch"}
_NEGLIGIBLE = 0.005


@dataclass(frozen=True, slots=True)
class Evidence:
    part: str
    finding: str
    weight: float
    """Its share of the score. Positive speaks for one batch."""


def evidence_for(one: Fingerprint, other: Fingerprint, model: Model) -> list[Evidence]:
    """The weightiest first, and last what the score starts from."""
    features = pair_features(one, [other], model.feature_map.idf)[0]
    start = np.where([name.endswith(_KIND) for name in FEATURES], features, 0)
    weights = dict.fromkeys([*_PARTS, "Other"], 0.0)
    for name, share in zip(model.feature_map.features, _shares(start, features, model), strict=True):
        weights[_PART_OF.get(name.partition(".")[0], "Other")] += float(share)
    value = dict(zip(FEATURES, features.tolist(), strict=True)).get
    found = [
        Evidence(part, _finding(part, value), round(weight, 2))
        for part, weight in sorted(weights.items(), key=lambda each: -abs(each[1]))
        if abs(weight) > _NEGLIGIBLE
    ]
    base = float((model.feature_map.phi(start[None]) @ model.weights)[0])
    return [*found, Evidence("Starting point", _starting_point(value), round(base, 2))]


def _shares(start: Floats, end: Floats, model: Model) -> Floats:
    """Exact, as along a straight path each unit is on for one stretch."""
    layer = model.feature_map
    count = len(layer.features)
    first, last = layer.phi(np.stack([start, end]))
    step = (last - first)[:count]
    inputs = step @ layer.hidden_weights
    share_on = np.divide((last - first)[count:-1], inputs, out=np.zeros_like(inputs), where=inputs != 0)
    shares: Floats = step * (
        model.weights[:count] + layer.hidden_weights @ (share_on * model.weights[count:-1])
    )
    return shares


def _finding(part: str, value: Callable[[str], float | None]) -> str:
    view, *others = _PARTS.get(part, "none").split()
    measures = (value(f"{view}.{measure}") for measure in ("jaccard", "closeness", "ratio"))
    likeness = next((each for each in measures if each is not None), 0)
    if view == "verbatim":
        return "same sender, subject and text" if likeness > 0.9 else "no"
    is_partly = any((value(f"{each}.jaccard") or 0) >= _PARTLY for each in others)
    otherwise = "alike in part" if is_partly else "little or nothing in common"
    said = next((words for least, words in _LIKENESS if likeness >= least), otherwise)
    return f"{said} (about {likeness:.0%} of the words)" if view == "words" and likeness < 0.98 else said


def _starting_point(value: Callable[[str], float | None]) -> str:
    kinds = [
        f"{'both' if value(f'{flag}.both') else 'one'} {words}"
        for flag, words in _KINDS.items()
        if value(f"{flag}.both") or value(f"{flag}.one")
    ]
    return "two such mails with nothing in common" + (f" ({', '.join(kinds)})" if kinds else "")
