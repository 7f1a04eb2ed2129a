"""Letters in small capitals, boxes or circles, which Unicode's own normal forms leave as they are."""

import re
import unicodedata

_BLOCKS = [(0x250, 0x2B0), (0x1D00, 0x1D2C), (0x249C, 0x24B6), (0xA730, 0xA7B0), (0x1F110, 0x1F200)]
_NAME = re.compile(
    r"(?:.*(?:SMALL CAPITAL|(?:PARENTHESIZED|SQUARED|CIRCLED) LATIN \w+ LETTER|INDICATOR SYMBOL LETTER)) (\w)"
)
_PLAIN = {
    code: found[1]
    for block in _BLOCKS
    for code in range(*block)
    if (found := _NAME.fullmatch(unicodedata.name(chr(code), "")))
}
# Ranges are found many times as fast as a set of these letters.
_STYLED = re.compile(f"[{''.join(f'{chr(start)}-{chr(end - 1)}' for start, end in _BLOCKS)}]")
# Fonts have long lacked a small capital F and Q, so these stand in among the others.
_TABLE = _PLAIN | {ord("ғ"): "F", ord("ǫ"): "Q"}


def unstyled(text: str) -> str:
    return text.translate(_TABLE) if not text.isascii() and _STYLED.search(text) else text
