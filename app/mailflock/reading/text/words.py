"""Splits text into words, in such a way that disguises and per-recipient details fall away."""

import re
import unicodedata
from operator import methodcaller

from mailflock.reading.limits import MAX_WORDS
from mailflock.reading.mail import ADDRESS

# Cyrillic and Greek letters that pass for Latin ones in either case, and l, which passes for I.
# Real Russian or Greek is garbled too, but in the same way in every mail.
_LOOK_ALIKES = str.maketrans("авекмнорстухѕіјԁԛԝһӏαβεζηικμνορτυχlı", "abekmhopctyxsijdqwhiabezhikmnoptyxii")
# Scripts without spaces, and how many of their characters say about as much as a word.
UNSPACED = (
    (re.compile("[\u3040-\u30ff\u3400-\u9fff\U00020000-\U0003ffff]+"), 2),  # Chinese, Japanese
    (re.compile("[\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff]+"), 3),  # Thai, Lao, Burmese, Khmer
)


class _Folding(dict[int, str]):
    """Has `str.translate` turn letters into their plain lower-case form, and separators into a space.

    Digits, accents and invisible characters vanish without splitting the word that they stand in.
    """

    def __missing__(self, code: int) -> str:
        folded = ""
        for char in unicodedata.normalize("NFKD", chr(code)).casefold():
            category = unicodedata.category(char)
            if category[0] == "L":
                folded += char.translate(_LOOK_ALIKES)
            elif category[0] not in "MN" and category != "Cf":
                folded += " "
        # Hostile mail could otherwise fill the table with a million code points.
        if code <= 0xFFFF:
            self[code] = folded
        return folded


_FOLDING = _Folding()
# Most text is ASCII, which a table of bytes folds ten times as fast.
_ASCII_FOLDING = bytes(ord(_FOLDING[code] or " ") for code in range(128)) + bytes(range(128, 256))
_ASCII_VANISHING = bytes(code for code in range(128) if not _FOLDING[code])
# With short gaps, to spare calls, and with any digits between, which must not split an unspaced run.
_BEYOND_ASCII = re.compile(r"([^\0-\x7f][^\0-\x7f]*+(?>(?:[0-9]++|[\0-\x7f]{1,16}+)[^\0-\x7f]++)*+)")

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


def words_of(text: str) -> list[bytes]:
    """Returns the first words of a text in their plain form, without digits and mail addresses."""
    if "@" in text:
        text = _without_addresses(text)
    if not text.isascii():
        pieces = _BEYOND_ASCII.split(text.replace("\xa0", " "))
        pieces[1::2] = map(methodcaller("translate", _FOLDING), pieces[1::2])
        text = "".join(pieces)
    if not text.isascii():
        text = _with_spaces(text)
    return text.encode().translate(_ASCII_FOLDING, _ASCII_VANISHING).split(None, MAX_WORDS)[:MAX_WORDS]


def _without_addresses(text: str) -> str:
    """Blanks out mail addresses. The pattern is slow, so it sees only the words that have an "@"."""
    lines = text.split("\n")
    for number, line in enumerate(lines):
        if "@" in line:
            pieces = [ADDRESS.sub(" ", each) if "@" in each else each for each in line.split()]
            lines[number] = " ".join(pieces)
    return "\n".join(lines)


def _with_spaces(text: str) -> str:
    """Cuts each run of a script without spaces into overlapping words."""
    for script, size in UNSPACED:
        overlapping = re.compile(f"(?=(.{{{size}}}))")
        pieces = script.split(text)
        for at, run in enumerate(script.findall(text)):
            pieces[at] += " " + " ".join(overlapping.findall(run, 0, MAX_WORDS + size) or [run])
        text = " ".join(pieces)
    return text
