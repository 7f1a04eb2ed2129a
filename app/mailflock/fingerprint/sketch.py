"""One-permutation MinHash (Li, Owen and Zhang, 2012), of all views of many mails at once.

A token's hash picks one slot of its view, and each slot keeps its least hash. That costs one step a
token, not one a token and slot, and small sets come out almost exactly. Of two sketches' slots that
are not both empty, the share that agree estimates the Jaccard similarity. One byte of each hash is
stored, so two different tokens agree by chance once in 255 times.
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence

import numpy as np
from numpy.typing import NDArray
from xxhash import xxh3_64_digest, xxh3_64_intdigest

from mailflock.fingerprint.layout import BANDS, FINGERPRINT_BYTES, SKETCHES, SPANS, Band, View

Hashes = NDArray[np.uint64]
Tokens = Mapping[str, bytes]
"""For each sketch, its tokens as `hashed` gives them; for one `of_letters`, the text itself."""

TOKEN_BYTES = 8
# With 16 million keys in a window, 1 look-up in 70,000 finds a stranger, who is scored and dropped.
KEY_BYTES = 5

_EMPTY = np.uint64(2**64 - 1)
_ODD = np.uint64(0x9E3779B97F4A7C15)
_HALF = np.uint64(32)
_LOW_HALF = np.uint64(2**32 - 1)

# Views whose tokens are hashed in the same way go through numpy together.
_GROUPS: dict[tuple[int, bool], list[View]] = defaultdict(list)
for _view in SKETCHES:
    _GROUPS[_view.gram, _view.of_letters].append(_view)
_STARTS = np.array([SPANS[view.name].start for views in _GROUPS.values() for view in views], np.intp)
_SLOTS = np.array([view.size for views in _GROUPS.values() for view in views], np.uint64)


def hashed(tokens: Iterable[bytes]) -> bytes:
    """Several views take their tokens from the same words, which are then hashed only once."""
    return b"".join(map(xxh3_64_digest, tokens))


def sketch(mails: Sequence[Tokens]) -> tuple[Hashes, NDArray[np.intp]]:
    """A row a mail: the least hash at each place of the layout, and how often its token occurs."""
    grams = [
        _grams([tokens[view.name] for view in views for tokens in mails], gram, of_letters)
        for (gram, of_letters), views in _GROUPS.items()
    ]
    hashes, real, lengths = map(np.concatenate, zip(*grams, strict=True))
    size = len(mails) * FINGERPRINT_BYTES
    starts = (_STARTS[:, None] + np.arange(0, size, FINGERPRINT_BYTES)).ravel().repeat(lengths)
    slots = _SLOTS.repeat(len(mails)).repeat(lengths)
    hashes = np.where(real, hashes, _EMPTY)
    # The low half of a hash picks the slot; the high half decides which hash is least.
    places = starts + ((hashes & _LOW_HALF) * slots >> _HALF).view(np.int64)
    least = np.full(size, _EMPTY)
    np.minimum.at(least, places, hashes)
    counts = np.bincount(places[(least[places] == hashes) & real], minlength=size)
    return least.reshape(-1, FINGERPRINT_BYTES), counts.reshape(-1, FINGERPRINT_BYTES)


def shortened(least: Hashes) -> NDArray[np.uint8]:
    """One byte a slot: 0 if it is empty, else 1 to 255."""
    short: NDArray[np.uint8] = (least % np.uint64(255)).astype(np.uint8) + np.uint8(1)
    short[least == _EMPTY] = 0
    return short


def _grams(
    sequences: list[bytes], gram: int, of_letters: bool
) -> tuple[Hashes, NDArray[np.bool_], list[int]]:
    """The hash of the run of `gram` tokens from each token, whether that is real, and how many each has."""
    # Padding after each sequence keeps a run from reaching into the next one.
    nothing = b"\0" if of_letters else xxh3_64_digest(b"")
    padding = nothing * (gram - 1)
    values = np.frombuffer(padding.join([*sequences, padding]), f">u{len(nothing)}").astype(np.uint64)
    count = len(values) - (gram - 1)
    hashes = values[:count]
    real = hashes != int.from_bytes(nothing)
    for offset in range(1, gram):
        hashes = hashes * _ODD + values[offset : offset + count]
    lengths = [len(each) // len(nothing) + gram - 1 for each in sequences]
    return _mixed(hashes) if gram > 1 else hashes, real, lengths


def _mixed(hashes: Hashes) -> Hashes:
    for _ in range(2):
        hashes = (hashes ^ (hashes >> _HALF)) * _ODD
    return hashes ^ (hashes >> _HALF)


def _places(band: Band) -> list[int]:
    places = [at for name in band.views.split() for at in range(FINGERPRINT_BYTES)[SPANS[name]]]
    return places[band.part :: band.parts]


_WIDEST = max(len(_places(band)) for band in BANDS)
# Short bands are filled up with a place that belongs to no sketch, and so is always empty.
_BAND_PLACES = np.array([(_places(band) + [SPANS["flags"].start] * _WIDEST)[:_WIDEST] for band in BANDS])
_IN_BAND = np.array([[at < band.width for at in range(_WIDEST)] for band in BANDS])
_SALTS = np.array(
    [xxh3_64_intdigest(f"{b.views} {b.width} {b.part} {b.parts}".encode()) for b in BANDS], "u8"
)


def index_keys(least: Hashes) -> list[bytes]:
    """For each mail, the keys of its bands that are not empty, one after another."""
    ordered = np.sort(least[:, _BAND_PLACES], axis=2)
    keys = _mixed(ordered.sum(axis=2, where=_IN_BAND) + _SALTS).astype(">u8", order="C")
    packed = keys.view(np.uint8).reshape(len(least), len(BANDS), 8)[:, :, :KEY_BYTES]
    return [row[present].tobytes() for row, present in zip(packed, ordered[:, :, 0] != _EMPTY, strict=True)]
