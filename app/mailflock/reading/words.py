"""Text to words, so that disguises and per-recipient details fall away."""

import re
import unicodedata

from mailflock.reading.limits import MAX_WORDS
from mailflock.reading.mail import ADDRESS

# Cyrillic and Greek letters that pass for Latin ones in either case, and l, which passes for I.
# Real Russian or Greek is garbled too, but in the same way in every mail.
_LOOK_ALIKES = dict(
    zip("авекмнорстухѕіјԁԛԝһӏαβεζηικμνορτυχlı", "abekmhopctyxsijdqwhiabezhikmnoptyxii", strict=True)
)
# Scripts without spaces, and how many of their characters say about as much as a word.
UNSPACED = (
    (re.compile("[\u3040-\u30ff\u3400-\u9fff\U00020000-\U0003ffff]+"), 2),  # Chinese, Japanese
    (re.compile("[\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff]+"), 3),  # Thai, Lao, Burmese, Khmer
)


class _Folding(dict[int, str]):
    """A table for `str.translate`: letters to their plain lower-case form, separators to a space.

    Digits, accents and invisible characters vanish without splitting the word that they stand in.
    """

    def __missing__(self, code: int) -> str:
        folded = ""
        for char in unicodedata.normalize("NFKD", chr(code)).casefold():
            category = unicodedata.category(char)
            if category[0] == "L":
                folded += _LOOK_ALIKES.get(char, char)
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
_BEYOND_ASCII = re.compile(r"[^\0-\x7f][^\0-\x7f]*+(?>(?:[0-9]++|[\0-\x7f]{1,16}+)[^\0-\x7f]++)*+")


def words_of(text: str) -> list[bytes]:
    if "@" in text:
        text = "\n".join([_without_addresses(line) if "@" in line else line for line in text.split("\n")])
    if not text.isascii():
        text = _BEYOND_ASCII.sub(lambda found: found[0].translate(_FOLDING), text.replace("\xa0", " "))
    if not text.isascii():
        for script, size in UNSPACED:
            text = _split_runs(text, script, size)
    return text.encode().translate(_ASCII_FOLDING, _ASCII_VANISHING).split(None, MAX_WORDS)[:MAX_WORDS]


def _without_addresses(line: str) -> str:
    return " ".join([ADDRESS.sub(" ", piece) if "@" in piece else piece for piece in line.split()])


def _split_runs(text: str, script: re.Pattern[str], size: int) -> str:
    def grams(found: re.Match[str]) -> str:
        run = found[0][: MAX_WORDS + size]
        return " ".join(["", *(run[at : at + size] for at in range(max(1, len(run) - size + 1))), ""])

    return script.sub(grams, text)
