"""Says how each character reads, so that disguises fall away. `kernel/words.c` makes words by that."""

import re
import unicodedata
from functools import lru_cache
from typing import NamedTuple

# Cyrillic and Greek letters that pass for Latin ones in either case, and l, which passes for I.
# Real Russian or Greek is garbled too, but in the same way in every mail.
_LOOK_ALIKES = str.maketrans("авекмнорстухѕіјԁԛԝһӏαβεζηικμνορτυχlı", "abekmhopctyxsijdqwhiabezhikmnoptyxii")
# Scripts without spaces, and how many of their characters say about as much as a word.
UNSPACED = (
    (re.compile("[\u3040-\u30ff\u3400-\u9fff\U00020000-\U0003ffff]+"), 2),  # Chinese, Japanese
    (re.compile("[\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff]+"), 3),  # Thai, Lao, Burmese, Khmer
)
# These join with the letter before them in a normal form, though they are no marks.
_HANGUL_PARTS = range(0x1100, 0x1200)

# Unicode's own normal forms leave letters in small capitals, boxes or circles as they are.
_STYLED_RANGES = [(0x250, 0x2B0), (0x1D00, 0x1D2C), (0x249C, 0x24B6), (0xA730, 0xA7B0), (0x1F110, 0x1F200)]
_STYLED_NAME = re.compile(
    r"(?:.*(?:SMALL CAPITAL|(?:PARENTHESIZED|SQUARED|CIRCLED) LATIN \w+ LETTER|INDICATOR SYMBOL LETTER)) (\w)"
)
_PLAIN = {
    code: found[1]
    for block in _STYLED_RANGES
    for code in range(*block)
    if (found := _STYLED_NAME.fullmatch(unicodedata.name(chr(code), "")))
}
# Ranges are found many times as fast as a set of these letters.
_STYLED = re.compile(f"[{''.join(f'{chr(start)}-{chr(end - 1)}' for start, end in _STYLED_RANGES)}]")
# Fonts have long lacked a small capital F and Q, so these stand in among the others.
_UNSTYLING = _PLAIN | {ord("ғ"): "F", ord("ǫ"): "Q"}
_OVERRIDDEN = re.compile("\u202e([^\u202c\n]*+)\u202c?")
_RIGHT_TO_LEFT = re.compile("[\u0590-\u08ff]")


def _as_shown(run: re.Match[str]) -> str:
    # Hebrew and Arabic are read from the right in any case.
    return run[1] if _RIGHT_TO_LEFT.search(run[1]) else run[1][::-1]


def unstyled(text: str) -> str:
    """Returns the text with plain letters for those in small capitals, boxes or circles.

    What a right-to-left override shows backwards is put in the order in which it is read.
    """
    if "\u202e" in text:
        text = _OVERRIDDEN.sub(_as_shown, text)
    return text.translate(_UNSTYLING) if not text.isascii() and _STYLED.search(text) else text


class Traits(NamedTuple):
    folded: str
    """Letters have their plain lower-case form, and separators a space.

    Digits, accents and invisible characters vanish without splitting the word that they stand in.
    """
    gram: int
    """It is 0 in a script that has spaces."""
    is_space: bool
    is_word: bool
    is_digit: bool
    is_normal: bool
    """It is visible, and stays as it is in the normal form NFKC, whatever stands beside it."""


# The kernel asks again only about those that fold to several characters, as Korean syllables do.
@lru_cache(maxsize=4096)
def traits_of(code: int) -> Traits:
    char, folded = chr(code), ""
    for each in unicodedata.normalize("NFKD", char).casefold():
        category = unicodedata.category(each)
        if category[0] == "L":
            folded += each.translate(_LOOK_ALIKES)
        elif category[0] not in "MN" and category != "Cf":
            folded += " "
    gram = sum([size for script, size in UNSPACED if script.match(char)])
    is_alone = unicodedata.category(char) not in ("Mn", "Mc", "Me", "Cf") and code not in _HANGUL_PARTS
    is_normal = is_alone and unicodedata.is_normalized("NFKC", char)
    return Traits(folded, gram, char.isspace(), char.isalnum() or char == "_", char.isdecimal(), is_normal)
