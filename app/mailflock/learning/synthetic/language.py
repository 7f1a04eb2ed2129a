"""Invented languages, in which unrelated texts share common words and phrases as real ones do."""

import math
import string
from itertools import accumulate
from random import Random

_VOCABULARY = 20_000
# Words follow Zipf's law, and this share of them completes a set phrase with the word before.
_SET_PHRASES = 0.4
# The share of a text that each word of its topic takes.
_ON_TOPIC = 0.01
_COMMON_ENGLISH = (
    "the to and a of you in i is for that it on we this your be with have are will if can at as not or from"
    " our by please me so an all but my was do would about there let know any up thanks just has what out"
    " when get one more they us time need like new some been here now could see next week also back today"
)
# Letters, the usual number of them in a word, and what stands between words.
_SCRIPTS = {
    "english": ("eeeettaaooiinnsshrdlcumwfgypbvk", 6, " "),
    "latin": ("eeeaannirrsttoudhlgcmbfkwzéüñ", 7, " "),
    "cyrillic": ("оооееааииннттсрвлкмдпуяызбгчж", 7, " "),
    "chinese": ("".join(map(chr, range(0x4E00, 0x4E00 + 2000))), 2, ""),
    "thai": ("".join(map(chr, range(0x0E01, 0x0E2F))), 4, ""),
}
SCRIPTS = tuple(_SCRIPTS)


class Language:
    def __init__(self, script: str) -> None:
        chance = Random(script)
        letters, usual, self._space = _SCRIPTS[script]
        self._words = _COMMON_ENGLISH.split() if script == "english" else []
        while (rank := len(self._words)) < _VOCABULARY:
            length = usual * min(1, math.log(rank + 8) / 6) * chance.uniform(0.6, 1.4)
            self._words.append("".join(chance.choices(letters, k=max(1, round(length)))))
        self._weights = list(accumulate(1 / (rank + 2.7) for rank in range(_VOCABULARY)))
        self._completions = {word: self._draw(chance, 2) for word in self._words}

    def topic(self, chance: Random) -> list[str]:
        """Returns rare words for the mails of one thread or trade to have in common."""
        return chance.sample(self._words, between(chance, 5, 40))

    def words(self, chance: Random, count: int, topic: list[str] | None = None) -> list[str]:
        words = self._draw(chance, count)
        on_topic = _ON_TOPIC * len(topic or ())
        for at in range(count):
            if topic and chance.random() < on_topic:
                words[at] = chance.choice(topic)
            elif at and chance.random() < _SET_PHRASES:
                words[at] = chance.choice(self._completions[words[at - 1]])
        return words

    def join(self, words: list[str]) -> str:
        return self._space.join(words).capitalize()

    def phrase(self, chance: Random, count: int, topic: list[str] | None = None) -> str:
        return self.join(self.words(chance, count, topic))

    def paragraphs(self, chance: Random, count: int, topic: list[str] | None = None) -> list[str]:
        return [self.phrase(chance, size, topic) + chance.choice("....?!") for size in cut(chance, count)]

    def _draw(self, chance: Random, count: int) -> list[str]:
        return chance.choices(self._words, cum_weights=self._weights, k=count)


def cut(chance: Random, words: int) -> list[int]:
    """Returns the lengths of a text's paragraphs."""
    sizes: list[int] = []
    while left := words - sum(sizes):
        sizes.append(min(left, between(chance, 5, 70)))
    return sizes


def between(chance: Random, low: int, high: int) -> int:
    """Draws a number evenly on a log scale, as the sizes of things in mail are spread."""
    return round(low * math.pow(high / low, chance.random()))


def name(chance: Random) -> str:
    return "".join(
        chance.choice("bdfghklmnprstvz") + chance.choice("aeiou") for _ in range(chance.randint(3, 4))
    )


def domain(chance: Random) -> str:
    return f"{name(chance)}.example"


def filled(chance: Random, pattern: str) -> str:
    """Puts a random digit for each 9, a capital hexadecimal digit for each F, and a letter for each z."""
    choices = {"9": string.digits, "F": "0123456789ABCDEF", "z": string.ascii_lowercase}
    return "".join(chance.choice(choices.get(char, char)) for char in pattern)


def token_pattern(chance: Random) -> str:
    runs = [chance.choice("9Fz") * chance.randint(3, 14) for _ in range(chance.randint(1, 4))]
    return chance.choice(".-_").join(runs)
