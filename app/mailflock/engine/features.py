"""The pair features Φ(a, b), for one fingerprint against many at once. `kernel/similarity.c` works them out.

Every feature is symmetric, about 0 to 1, and 0 where its evidence is missing: two empty views are
not a match.
"""

from array import array
from collections.abc import Sequence
from ctypes import POINTER, Structure, c_float, c_int32, pointer
from operator import attrgetter
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from rapidfuzz.distance import Levenshtein

from mailflock.kernel import floats, library
from mailflock.reading.fingerprint import Fingerprint
from mailflock.reading.layout import (
    FINGERPRINT_BYTES,
    FLAGS,
    SIZES,
    SKETCHES,
    SPANS,
    STEPS_PER_DOUBLING,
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

_SUBJECT_TAGS = SPANS["subject_tags"].start
_TABLES = {
    "log1p": np.log1p(np.arange(256.0)),
    "size_ratio": np.exp2(-np.arange(256.0) / STEPS_PER_DOUBLING),
    "size_level": np.arange(256.0) / STEPS_PER_DOUBLING / 10,
}
_NAMED_SPANS = ("words", "word_counts", "thumbnail", "detail", "sizes", "flags")


class _Span(Structure):
    _fields_ = (("start", c_int32), ("size", c_int32))


class _Layout(Structure):
    _fields_ = (
        *((name, c_int32) for name in ("size", "sketch_count", "flag_count")),
        *((name, _Span) for name in _NAMED_SPANS),
        ("sketches", POINTER(_Span)),
        *((name, POINTER(c_float)) for name in _TABLES),
    )


def _span(view: str) -> _Span:
    return _Span(SPANS[view].start, SPANS[view].stop - SPANS[view].start)


_LAYOUT = pointer(
    _Layout(
        *(FINGERPRINT_BYTES, len(SKETCHES), len(FLAGS), *map(_span, _NAMED_SPANS)),
        (_Span * len(SKETCHES))(*(_span(view.name) for view in SKETCHES)),
        *((c_float * 256)(*table.tolist()) for table in _TABLES.values()),
    )
)


class Stack(NamedTuple):
    """Fingerprints as rows of one array."""

    views: Bytes

    @classmethod
    def of(cls, fingerprints: Sequence[Fingerprint]) -> "Stack":
        joined = b"".join(map(attrgetter("views"), fingerprints))
        return cls(np.frombuffer(joined, np.uint8).reshape(len(fingerprints), FINGERPRINT_BYTES))

    def word_cells(self) -> NDArray[np.intp]:
        return self.views[:, SPANS["words"]] + _FIRST_CELLS


def pair_features(mail: Fingerprint, others: Sequence[Fingerprint], idf: Floats) -> Floats:
    """Returns a row for each of `others`, with the columns named in `FEATURES`."""
    # Two masked numbers most likely differed, and the model was trained on the numbers, so masks never agree.
    subject, views, likeness = mail.own_subject.lower().replace("#", "\0"), [mail.views], array("f")
    for other in others:
        views.append(other.views)
        other_subject = other.subject[other.views[_SUBJECT_TAGS] :].lower()
        likeness.append(Levenshtein.normalized_similarity(subject, other_subject) if subject else 0)
    joined, rows = b"".join(views), np.empty((len(others), len(FEATURES)), np.float32)
    if len(joined) != len(views) * FINGERPRINT_BYTES:  # C trusts what it is given.
        raise ValueError(f"a fingerprint has {FINGERPRINT_BYTES} bytes")
    library.pair_features(
        _LAYOUT, joined, likeness.tobytes(), len(others), floats(idf, WORD_CELLS), floats(rows, rows.size)
    )
    return rows
