"""The pair features Φ(a, b), for one fingerprint against many at once. `kernel/features.c` works them out.

Every feature is symmetric, about 0 to 1, and 0 where its evidence is missing: two empty views are
not a match.
"""

from collections.abc import Sequence
from operator import attrgetter
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from rapidfuzz.distance import Levenshtein

from mailflock.kernel import native
from mailflock.reading.fingerprint import Fingerprint
from mailflock.reading.layout import FINGERPRINT_BYTES, FLAGS, SIZES, SKETCHES, SPANS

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

edit_similarity = Levenshtein.normalized_similarity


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
    return np.frombuffer(native.pair_features(mail, others, idf), np.float32).reshape(-1, len(FEATURES))
