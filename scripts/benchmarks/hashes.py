"""MinHash and TLSH as batch detectors, on a mail's own text: without quotes, signature or list footer."""

from collections.abc import Iterator, Sequence

import numpy as np
import tlsh
from datasketch import MinHash

from mailflock.reading.mime.parse import parse_mail
from mailflock.reading.text.content import own_content

Nearest = tuple[int, float] | None
"""The earlier mail that is most like this one, and their distance."""

MINHASH_DISTANCES = [step / 100 for step in range(100)]
TLSH_DISTANCES = list(range(0, 201, 10))
_PERMUTATIONS = 128
_SHINGLE_WORDS = 3


def own_texts(mails: Sequence[bytes]) -> list[str]:
    return [" ".join(own_content(parse_mail(raw)).text.lower().split()) for raw in mails]


def nearest_by_minhash(texts: Sequence[str]) -> Iterator[Nearest]:
    """Yields each text's nearest earlier one, by the estimated Jaccard distance of word 3-grams."""
    shingles = [_shingles(text.encode().split()) for text in texts]
    sketches = np.array([each.hashvalues for each in MinHash.bulk(shingles, num_perm=_PERMUTATIONS)])
    for at, sketch in enumerate(sketches):
        distances = (sketches[:at] != sketch).mean(axis=1)
        yield (int(distances.argmin()), float(distances.min())) if at and shingles[at] else None


def nearest_by_tlsh(texts: Sequence[str]) -> Iterator[Nearest]:
    earlier: dict[int, str] = {}
    for at, text in enumerate(texts):
        digest = tlsh.hash(text.encode())
        if digest == "TNULL":  # Too short or too plain to hash.
            yield None
            continue
        distances = {other: tlsh.diff(digest, each) for other, each in earlier.items()}
        yield min(distances.items(), key=lambda item: item[1], default=None)
        earlier[at] = digest


def batches(nearest: Sequence[Nearest], most_distance: float) -> list[int]:
    found: list[int] = []
    for each in nearest:
        found.append(found[each[0]] if each and each[1] <= most_distance else len(found))
    return found


def _shingles(words: list[bytes]) -> list[bytes]:
    starts = range(max(1, len(words) - _SHINGLE_WORDS + 1)) if words else ()
    return [b" ".join(words[at : at + _SHINGLE_WORDS]) for at in starts]
