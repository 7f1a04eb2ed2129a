"""The pair features Φ(a, b), for one fingerprint against many at once.

Every feature is symmetric, about 0 to 1, and 0 where its evidence is missing: two empty views are
not a match.
"""

from collections.abc import Sequence
from itertools import repeat
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from rapidfuzz.distance import Levenshtein

from mailflock.fingerprint.fingerprint import Fingerprint
from mailflock.fingerprint.layout import (
    FINGERPRINT_BYTES,
    FLAGS,
    SIZES,
    SKETCHES,
    SPANS,
    STEPS_PER_DOUBLING,
    VIEWS,
)

Floats = NDArray[np.float32]
Bytes = NDArray[np.uint8]

FEATURES = (
    *(f"{view.name}.{measure}" for measure in ("jaccard", "overlap", "shared") for view in SKETCHES),
    *(f"{size}.{measure}" for measure in ("ratio", "smaller") for size in SIZES),
    *(f"{flag}.{measure}" for measure in ("both", "one") for flag in FLAGS),
    *("words.tfidf", "thumbnail.correlation", "thumbnail.closeness"),
    *("detail.correlation", "detail.closeness", "subject.edit_similarity"),
)

WORD_SLOTS = SPANS["words"].stop - SPANS["words"].start
# A stored word is known by its slot and its byte there; a model gives each such cell an IDF.
WORD_CELLS = WORD_SLOTS * 256
_FIRST_CELLS = np.arange(WORD_SLOTS) * 256

_STARTS = np.array([SPANS[view.name].start for view in VIEWS])
_IS_SKETCH = np.array([at for at, view in enumerate(VIEWS) if view.gram])
_LOG_SLOTS = np.log1p(np.array([view.size for view in SKETCHES], np.float32))
_BITS = ((np.arange(256)[:, None] >> np.arange(len(FLAGS))) & 1).astype(np.float32)
_TERM_WEIGHT = np.log1p(np.arange(256, dtype=np.float32))
_DOUBLINGS = np.arange(256, dtype=np.float32) / STEPS_PER_DOUBLING
_SIZE_LEVEL = _DOUBLINGS / 10
_SIZE_RATIO = np.exp2(-np.abs(_DOUBLINGS[:, None] - _DOUBLINGS)) * (np.outer(_DOUBLINGS, _DOUBLINGS) > 0)
_ROW_STARTS = np.arange(256) * 256
_TINY = np.float32(1e-6)


class Stack(NamedTuple):
    """Fingerprints as rows of one array."""

    views: Bytes
    subjects: list[str]

    @classmethod
    def of(cls, fingerprints: Sequence[Fingerprint]) -> "Stack":
        rows = [each.views.ljust(FINGERPRINT_BYTES, b"\0")[:FINGERPRINT_BYTES] for each in fingerprints]
        views = np.frombuffer(b"".join(rows), np.uint8).reshape(len(rows), FINGERPRINT_BYTES)
        return cls(views, [each.own_subject.lower() for each in fingerprints])

    def word_cells(self) -> NDArray[np.intp]:
        return self.views[:, SPANS["words"]] + _FIRST_CELLS


def pair_features(mail: Fingerprint, others: Sequence[Fingerprint], idf: Floats) -> Floats:
    """A row for each of `others`, with the columns named in `FEATURES`."""
    stack = Stack.of([mail, *others])
    views = stack.views
    filled = views != 0
    agreeing = (views[1:] == views[0]) & filled[0]
    last = np.zeros((6, len(others)), np.float32)
    last[0] = _tfidf_cosine(stack, agreeing[:, SPANS["words"]], idf)
    if any(mail.views[SPANS["thumbnail"]]):
        last[1] = _centred_cosine(views[:, SPANS["thumbnail"]])
        last[2] = _closeness(views[:, SPANS["thumbnail"]])
        last[3] = _centred_cosine(views[:, SPANS["detail"]])
        last[4] = _closeness(views[:, SPANS["detail"]])
    if stack.subjects[0]:
        last[5] = list(map(Levenshtein.normalized_similarity, repeat(stack.subjects[0]), stack.subjects[1:]))
    columns = (
        *_sketch_features(filled, agreeing),
        *_size_features(views[:, SPANS["sizes"]]),
        *_flag_features(views[:, SPANS["flags"].start]),
        last.T,
    )
    return np.concatenate(columns, axis=1)


# In what follows, row 0 is the mail and the other rows are what it is compared with.


def _sketch_features(
    filled: NDArray[np.bool_], agreeing: NDArray[np.bool_]
) -> tuple[NDArray[np.floating], ...]:
    """Shared slots against those of either mail, against those of the shorter, and in themselves."""
    count = len(agreeing)
    slots = np.concatenate((agreeing, filled[1:] | filled[0], filled)).view(np.uint8)
    sums = np.add.reduceat(slots, _STARTS, axis=1, dtype=np.uint8).take(_IS_SKETCH, 1).astype(np.float32)
    shared, in_either, in_each = sums[:count], sums[count : 2 * count], sums[2 * count :]
    # The 1 added keeps a single shared token from looking like a perfect overlap.
    in_shorter = np.minimum(in_each[1:], in_each[0]) + 1
    return shared / np.maximum(in_either, 1), shared / in_shorter, np.log1p(shared) / _LOG_SLOTS


def _size_features(sizes: Bytes) -> tuple[Floats, ...]:
    ratios = _SIZE_RATIO.take(_ROW_STARTS.take(sizes[0]) + sizes[1:])
    return ratios, _SIZE_LEVEL.take(np.minimum(sizes[1:], sizes[0]))


def _flag_features(flags: Bytes) -> tuple[Floats, ...]:
    return _BITS.take(flags[1:] & flags[0], axis=0), _BITS.take(flags[1:] ^ flags[0], axis=0)


def _tfidf_cosine(stack: Stack, agreeing: NDArray[np.bool_], idf: Floats) -> Floats:
    """Over the words that the sketch sampled."""
    weights = _TERM_WEIGHT.take(stack.views[:, SPANS["word_counts"]]) * idf.take(stack.word_cells())
    return _cosine((weights[1:] * agreeing) @ weights[0], weights)


def _centred_cosine(rows: Bytes) -> Floats:
    values = rows.astype(np.float32)
    values -= values.sum(axis=1, keepdims=True) / rows.shape[1]
    return _cosine(np.maximum(values[1:] @ values[0], 0), values)


def _cosine(products: Floats, rows: Floats) -> Floats:
    squares = np.vecdot(rows, rows)
    cosines: Floats = products / np.sqrt(squares[1:] * squares[0] + _TINY)
    return cosines


def _closeness(thumbnails: Bytes) -> Floats:
    """1 for equal pictures, and half that where pixels differ by 8 grey levels on average."""
    distance = np.abs(thumbnails[1:].astype(np.float32) - thumbnails[0]).sum(axis=1) / thumbnails.shape[1]
    closeness: Floats = thumbnails[1:].any(axis=1) / (1 + distance / 8)
    return closeness
