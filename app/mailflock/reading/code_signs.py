"""Cheap signs that a picture has a QR code. Reading one takes milliseconds, and few pictures have any.

A code is half dark and full of edges. Text is lighter, and photos are softer.
"""

import numpy as np
from PIL import Image

# Of the 96 samples a side. Two patches in a row must show it, so a code has to take a quarter of each side.
_PATCH = 8
_MIDDLE = np.s_[4:8, 4:8]
# The mean step between neighbouring samples. A code that fills the picture has large squares, and so few.
_SOFT, _SHARP = 12, 56


def may_have_code(grey: Image.Image, edges: Image.Image, *, is_square: bool) -> bool:
    tones, steps = np.asarray(grey.reduce(_PATCH)), np.asarray(edges.reduce(_PATCH))
    if is_square and ((steps >= _SOFT) & (tones > 40) & (tones < 210))[_MIDDLE].mean() > 0.8:
        return True
    found = (steps >= _SHARP) & (tones > 70) & (tones < 180)
    return bool((found[1:, 1:] & found[1:, :-1] & found[:-1, 1:] & found[:-1, :-1]).any())
