"""kernel/features.c, kernel/model.c, kernel/choice.c and kernel/index.c."""

import math

import numpy as np
from rapidfuzz.distance import Levenshtein

from mailflock.engine.features import FEATURES
from mailflock.engine.ids import ID_BYTES
from mailflock.engine.matching import PINNED_MEMBERS, Match
from mailflock.engine.trees import Fork
from mailflock.reading.layout import FLAGS, SIZES, SKETCHES, SPANS, STEPS_PER_DOUBLING
from mailflock.store.index import BATCHES_PER_KEY, CROWDED_VOTE


def pair_features(mail, other, idf):
    a, b = ({name: each.views[span] for name, span in SPANS.items()} for each in (mail, other))
    found = {}
    for view in SKETCHES:
        slots = list(zip(a[view.name], b[view.name], strict=True))
        shared, shorter = (
            sum(x == y != 0 for x, y in slots),
            min(view.size - each[view.name].count(0) for each in (a, b)),
        )
        found[f"{view.name}.jaccard"] = shared / max(1, sum(map(any, slots)))
        found[f"{view.name}.overlap"] = shared / (shorter + 1)
        found[f"{view.name}.shared"] = math.log1p(shared) / math.log1p(view.size)
    for name, x, y in zip(SIZES, a["sizes"], b["sizes"], strict=True):
        found[f"{name}.ratio"] = 2 ** (-abs(x - y) / STEPS_PER_DOUBLING) if x and y else 0
        found[f"{name}.smaller"] = min(x, y) / STEPS_PER_DOUBLING / 10
    for name in FLAGS:
        found[f"{name}.both"], found[f"{name}.one"] = (
            mail.has(name) & other.has(name),
            mail.has(name) ^ other.has(name),
        )
    (x, one), (y, two) = (_weighted_words(each, idf) for each in (a, b))
    found["words.tfidf"] = _cosine((one * two)[(x == y) & (x != 0)].sum(), one, two)
    for name in ("thumbnail", "detail"):
        x, y = (np.array(list(each[name]), float) for each in (a, b))
        has_picture, one, two = any(a["thumbnail"]), x - x.mean(), y - y.mean()
        found[f"{name}.correlation"] = has_picture * max(0, _cosine(one @ two, one, two))
        found[f"{name}.closeness"] = (has_picture and y.any()) / (1 + abs(x - y).mean() / 8)
    subject, other_subject = mail.own_subject.lower().replace("#", "\0"), other.own_subject.lower()
    found["subject.edit_similarity"] = (
        Levenshtein.normalized_similarity(subject, other_subject) if subject else 0
    )
    return np.array([found[name] for name in FEATURES], np.float32)


def _weighted_words(views, idf):
    words = np.array(list(views["words"]))
    return words, np.log1p(list(views["word_counts"])) * idf[256 * np.arange(len(words)) + words]


def _cosine(product, one, other):
    return product / math.sqrt((one @ one) * (other @ other) + 1e-6)


def score_of(model, features):
    """Walks down each tree. It takes the features as given, since a last bit can tip one over a threshold."""
    named, frozen = dict(zip(FEATURES, features.tolist(), strict=True)), model.feature_map
    inputs = [named[each] for each in frozen.features]
    weights = frozen.hidden_weights.reshape(len(inputs), len(frozen.hidden_biases))
    leaves = []
    for node in frozen.trees:
        while isinstance(node, Fork):
            node = node.above if named[node.feature] > float(np.float32(node.threshold)) else node.at_most
        leaves.append(node)
    return float(
        model.weights @ [*inputs, *np.maximum(inputs @ weights + frozen.hidden_biases, 0), *leaves, 1]
    )


def best_matches(model, mail, candidates):
    """Chooses by the linkage that training uses."""
    groups = [
        (loaded, group, group is not loaded.exemplars)
        for loaded in candidates
        for group in (*(loaded.pin.groups if loaded.pin else ()), loaded.exemplars)
        if group
    ]
    if not groups:
        return []
    mails = [each for _, group, _ in groups for each in group]
    scores = model.scores(mail, [each.fingerprint for each in mails])
    group_of = np.repeat(range(len(groups)), [len(group) for _, group, _ in groups])
    members = [max(each.batch.in_window, PINNED_MEMBERS if each.pin else 0) for each, _, _ in groups]
    best, means = (
        model.linkage.best(scores, group_of, np.array(members)).batch,
        model.linkage.means(scores, group_of),
    )
    matches = {}
    for loaded, _, _ in groups:
        own = [at for at, (owner, _, _) in enumerate(groups) if owner is loaded]
        frozen = max((means[at] for at in own if groups[at][2]), default=None)
        likest = np.where(np.isin(group_of, own), scores, -np.inf).argmax()
        matches[loaded.batch.id] = Match(loaded, means[own].max(), frozen, mails[likest].id)
    first = matches.pop(groups[best][0].batch.id)
    return [first, *(each for each in matches.values() if each.pinned_score is not None)]


def _ids_in(posting):
    return [posting[at : at + ID_BYTES] for at in range(0, len(posting) - ID_BYTES + 1, ID_BYTES)]


def best_voted(postings, most, least_share):
    votes = {}
    for ids in map(_ids_in, postings):
        for each in ids:
            votes[each] = votes.get(each, 0) + (
                1 / len(ids) ** 2 if len(ids) < BATCHES_PER_KEY else CROWDED_VOTE
            )
    ranked = sorted(votes, key=votes.get, reverse=True)[:most]
    return [each for each in ranked if votes[each] >= votes[ranked[0]] * least_share]


def apply_postings(known, postings):
    for keys, posted, keep in postings:
        for key in filter(known.__contains__, keys):
            others = [each for each in _ids_in(known[key]) if each != posted]
            known[key] = b"".join([posted, *others][:keep] if keep else others)
