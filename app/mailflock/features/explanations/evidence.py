"""A pair's score, shared out among the parts of a mail. No I/O.

The hidden layer makes features interact, so no part has a weight of its own. The shares are integrated
gradients (Sundararajan, Taly and Yan, 2017), from a pair of the same two kinds of mail that has nothing in
common. They add up to the score.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np

from mailflock.engine.features import FEATURES, Floats, pair_features
from mailflock.engine.model import Model
from mailflock.features.explanations.agreement import ALIKE, agreement_in
from mailflock.reading.fingerprint import Fingerprint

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
    "Text of the attachments": "enclosed",
    "Form of the attachments": "file_shapes inline_pictures",
    "Picture": "thumbnail detail",
    "Size of the picture": "picture_width picture_height picture_size picture_bytes",
    "Thread": "thread",
    "Exact copy": "verbatim",
}
_PART_OF = {view: part for part, views in _PARTS.items() for view in views.split()}
_LIKENESS = ((0.98, "the same"), (0.7, "nearly the same"), (0.35, "much alike"), (0.1, "a little alike"))
# What the two mails are, rather than how they agree.
_KIND = (".both", ".one", ".smaller")
_KINDS = {"in_thread": "in a thread", "quotes": "quoting", "list_mail": "from a list", "patch": "a patch"}
_NEGLIGIBLE = 0.005


@dataclass(frozen=True, slots=True)
class ScorePart:
    part: str
    finding: str
    weight: float
    """Its share of the score. Positive speaks for one batch."""


def evidence_for(one: Fingerprint, other: Fingerprint, model: Model) -> list[ScorePart]:
    """Returns the parts of a pair's score: the weightiest first, and last what the score starts from."""
    features = pair_features(one, [other], model.feature_map.idf)[0]
    start = np.where([name.endswith(_KIND) for name in FEATURES], features, 0)
    values = dict(zip(FEATURES, features.tolist(), strict=True))
    parts: dict[str, dict[str, float]] = {part: {} for part in [*_PARTS, "Other"]}
    for name, share in zip(model.feature_map.features, _shares(start, features, model), strict=True):
        parts[_PART_OF.get(name.partition(".")[0], "Other")][name] = float(share)
    found = [
        _evidence(part, shares, values)
        for part, shares in sorted(parts.items(), key=lambda each: -abs(sum(each[1].values())))
        if abs(sum(shares.values())) > _NEGLIGIBLE
    ]
    base = float((model.feature_map.phi(start[None]) @ model.weights)[0])
    return [*found, ScorePart("Starting point", _starting_point(values.get), round(base, 2))]


def _shares(start: Floats, end: Floats, model: Model) -> Floats:
    """Returns each feature's share. It is exact, as along a straight path each unit is on for one stretch."""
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


def _evidence(part: str, shares: Mapping[str, float], values: Mapping[str, float]) -> ScorePart:
    view, weight = _PARTS.get(part, "none").split()[0], round(sum(shares.values()), 2)
    measures = (values.get(f"{view}.{measure}") for measure in ("jaccard", "closeness", "ratio"))
    likeness = next((each for each in measures if each is not None), 0)
    if view == "verbatim":
        if likeness > 0.9:
            return ScorePart(part, "same sender, subject and text", weight)
        return ScorePart("Chance", "the checksums of these two different mails agree in part", weight)
    said = next((words for least, words in _LIKENESS if likeness >= least), None)
    said = said or _little_in_common(shares, values)
    if view == "words" and likeness < 0.98:
        said += f" (about {likeness:.0%} of the words)"
    return ScorePart(part, said, weight)


def _little_in_common(shares: Mapping[str, float], values: Mapping[str, float]) -> str:
    """Returns in words what a part agrees in, such as its size, although it differs in its main view."""
    agreeing = [name for name in shares if name.endswith(".jaccard") and values[name] >= ALIKE]
    if sum(shares.values()) > 0:
        agreeing = [max(shares, key=shares.__getitem__)]
    if not agreeing:
        return "little or nothing in common"
    return f"{agreement_in(agreeing[0], values)}, but little else in common"


def _starting_point(value: Callable[[str], float | None]) -> str:
    kinds = [
        f"{'both' if value(f'{flag}.both') else 'one'} {words}"
        for flag, words in _KINDS.items()
        if value(f"{flag}.both") or value(f"{flag}.one")
    ]
    return "two such mails with nothing in common" + (f" ({', '.join(kinds)})" if kinds else "")
