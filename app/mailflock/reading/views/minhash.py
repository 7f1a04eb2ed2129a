"""Sketches all views of a mail by one-permutation MinHash (Li, Owen and Zhang, 2012), in `kernel/sketch.c`.

A token's hash picks one slot of its view, and each slot keeps its least hash. That costs one step a
token, not one a token and slot, and small sets come out almost exactly. Of two sketches' slots that
are not both empty, the share that agree estimates the Jaccard similarity. One byte of each hash is
stored, so two different tokens agree by chance once in 255 times.
"""

import struct
from collections.abc import Iterable, Mapping
from ctypes import POINTER, Structure, c_int32, c_uint8, c_uint64, pointer
from operator import itemgetter

from xxhash import xxh3_64_digest, xxh3_64_intdigest

from mailflock.kernel import library
from mailflock.reading.layout import BANDS, FINGERPRINT_BYTES, KEY_BYTES, SKETCHES, SPANS, Band, View

Tokens = Mapping[str, Iterable[bytes] | bytes]
"""Each view has its tokens, or bytes that are used as they are: hashes, or the text of one `of_letters`."""

TOKEN_BYTES = 8


class _View(Structure):
    _fields_ = [(name, c_int32) for name in ("start", "slots", "gram", "token_bytes", "counts_at")]


class _Band(Structure):
    _fields_ = (("salt", c_uint64), ("width", c_int32), ("count", c_int32), ("places", POINTER(c_int32)))


class _Layout(Structure):
    _fields_ = (
        *((name, c_int32) for name in ("size", "view_count", "band_count", "key_bytes")),
        *(("no_token", c_uint64), ("views", POINTER(_View)), ("bands", POINTER(_Band))),
    )


def _view(view: View) -> _View:
    counts_at = SPANS["word_counts"].start if view.name == "words" else -1
    token_bytes = 1 if view.of_letters else TOKEN_BYTES
    return _View(SPANS[view.name].start, view.size, view.gram, token_bytes, counts_at)


def _band(band: Band) -> _Band:
    places = [at for name in band.views.split() for at in range(FINGERPRINT_BYTES)[SPANS[name]]]
    places = places[band.part :: band.parts]
    salt = xxh3_64_intdigest(f"{band.views} {band.width} {band.part} {band.parts}".encode())
    return _Band(salt, band.width, len(places), (c_int32 * len(places))(*places))


_LAYOUT = pointer(
    _Layout(
        *(FINGERPRINT_BYTES, len(SKETCHES), len(BANDS), KEY_BYTES, xxh3_64_intdigest(b"")),
        (_View * len(SKETCHES))(*map(_view, SKETCHES)),
        (_Band * len(BANDS))(*map(_band, BANDS)),
    )
)
_Output = c_uint8 * (FINGERPRINT_BYTES + len(BANDS) * KEY_BYTES)
_in_order = itemgetter(*(view.name for view in SKETCHES))
_lengths = struct.Struct(f"{len(SKETCHES)}i").pack


def minhash(tokens: Tokens) -> tuple[bytearray, bytes]:
    """Returns the views with their sketches and word counts, and the key of each band that is not empty."""
    views = _in_order(tokens)
    hashes = [each if isinstance(each, bytes) else b"".join(map(xxh3_64_digest, each)) for each in views]
    output = _Output()
    used = library.sketch(_LAYOUT, b"".join(hashes), _lengths(*map(len, hashes)), output)
    written = bytes(output)
    return bytearray(written[:FINGERPRINT_BYTES]), written[FINGERPRINT_BYTES:used]
