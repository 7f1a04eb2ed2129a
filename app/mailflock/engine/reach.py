"""Whether a verdict or a rule reaches a mail of its batch.

A score can come from how mails are built, so the mail must also say what the judged mails say. This is a
fixed rule and not learned, so that no retrained model can weaken it.

How much text is enough depends on the batch. Copies of a fixed text share nearly all of it, so a mail with
only their greeting and closing line, or with a signature that they paste, is not one of them. Copies that
are reworded share far less, and no more can be asked of the next one.
"""

import math
from collections.abc import Sequence

import numpy as np

from mailflock.engine.batch import LoadedBatch, fingerprint_in
from mailflock.engine.features import FEATURES, Bytes, Floats, Stack, pair_features
from mailflock.engine.model import Model
from mailflock.engine.pin import USUALLY_PINNED
from mailflock.reading.fingerprint import Fingerprint
from mailflock.reading.layout import SIZES, SPANS, STEPS_PER_DOUBLING

_LINKS = SPANS["sizes"].start + SIZES.index("links")
_FEW_LINKS = 2 * STEPS_PER_DOUBLING  # Three. With more, their number varies.
_TEXTS = (SPANS["phrases"], SPANS["letters"])
# The share of their text that a mail must have, where the batch's mails share all of it, and where none.
_MOST_TEXT, _LEAST_TEXT = 0.75, 0.1
# The share of a mail that may be new, where the batch's mails have nothing that the others lack.
_FOREIGN = 0.2
# Each is enough without any text.
_OTHER_CONTENT: tuple[dict[str, float], ...] = (
    {"verbatim.jaccard": 1},
    {"subject.jaccard": 0.5, "subject.shared": 0.68},  # A dozen letters or more: not just "Invoice".
    {"attachments.jaccard": 0.9},
    {"enclosed.jaccard": 0.6},
    {"detail.correlation": 0.3, "picture_height.smaller": 0.66},  # 100 pixels or more: not a logo.
    # As many links too, since among the few slots a signature's domains may hide that of the spam.
    {"link_domains.jaccard": 0.9, "links.ratio": 0.9},
    # Two words or more: not just "login".
    {"link_paths.jaccard": 0.7, "link_paths.shared": 0.38, "links.ratio": 0.9},
)
_LEAST = np.array([[each.get(name, -1) for name in FEATURES] for each in _OTHER_CONTENT], np.float32)


VERY_SAME = math.inf
"""The score of a mail against a verdict that was given on that very mail."""
_NEAREST_OF_MANY = 8


def reaches(mail: Fingerprint, loaded: LoadedBatch, score: float | None, margin: float, model: Model) -> bool:
    """Says whether a mail with this score is close enough to a batch's judged mails to share their fate."""
    if score is None or score <= 0 or score < margin:
        return False
    verdict = loaded.pin and loaded.pin.verdict
    if score == VERY_SAME or (verdict and verdict.whole_template and loaded.holds_back):
        return True
    return has_their_content(mail, loaded, model)


def has_their_content(mail: Fingerprint, loaded: LoadedBatch, model: Model) -> bool:
    """Says whether a mail says what a batch's do. Under a hold, only those count that it was given on."""
    judged = list(map(fingerprint_in, loaded.pinned))
    if len(judged) > USUALLY_PINNED:  # The cost grows with the square of their number.
        judged = [judged[at] for at in model.scores(mail, judged).argsort()[-_NEAREST_OF_MANY:]]
    if not loaded.holds_back:
        judged[:0] = map(fingerprint_in, loaded.exemplars)
    return bool(judged) and _says_the_same(mail, judged, model.feature_map.idf)


def _says_the_same(mail: Fingerprint, others: Sequence[Fingerprint], idf: Floats) -> bool:
    views = Stack.of([mail, *others]).views
    # Spam may be one link above a pasted signature, whose owner then has all of it but that link.
    has_links = views[0, _LINKS] >= min(views[1:, _LINKS].min(), _FEW_LINKS)
    has_text = has_links and any(_has_their_text(views[:, span]) for span in _TEXTS)
    return bool(has_text) or _has_other_content(mail, others, idf)


def says_some(mail: Fingerprint, others: Sequence[Fingerprint], idf: Floats) -> bool:
    """Says whether a mail has even a little of what the others say, which may be mostly a banner."""
    phrases = Stack.of([mail, *others]).views[:, SPANS["phrases"]]
    known = ((phrases[1:] == phrases[0]) & (phrases[0] != 0)).any(axis=0).sum()
    return bool(known > 2 * _LEAST_TEXT * np.count_nonzero(phrases[0])) or _has_other_content(
        mail, others, idf
    )


def _has_other_content(mail: Fingerprint, others: Sequence[Fingerprint], idf: Floats) -> bool:
    return bool((pair_features(mail, others, idf)[:, None] >= _LEAST).all(axis=2).any())


def _has_their_text(sketches: Bytes) -> bool:
    """Says whether row 0 has most of what the other rows share, and not much more of its own than they do."""
    others = sketches[1:]
    agreeing = (sketches[:, None] == others) & (others != 0)
    agreeing[1:] &= ~np.eye(len(others), dtype=np.bool_)[:, :, None]
    shared = agreeing.any(axis=1).sum(axis=1)
    known = shared / max(np.count_nonzero(others) / len(others), 1)
    foreign = 1 - shared / np.maximum(np.count_nonzero(sketches, axis=1), 1)
    usual, usual_foreign = (
        (min(np.median(known[1:]), 1), np.median(foreign[1:])) if len(others) > 1 else (1, 0)
    )
    is_close = foreign[0] <= _FOREIGN + 2 * usual_foreign
    return bool(is_close and known[0] >= max(_MOST_TEXT * usual**2, _LEAST_TEXT))
