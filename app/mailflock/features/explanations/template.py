"""A batch's template, inferred from the excerpts of a few members: fixed text, and slots that vary."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import median

from rapidfuzz.distance import Indel, LCSseq

from mailflock.engine.batch import LoadedBatch
from mailflock.reading.limits import MAX_OPENING_CHARS
from mailflock.store.members import EXCERPTS
from mailflock.store.stream import Stream

# A word, or one character of a script without spaces, or one sign; each with the white space before it.
_TOKEN = re.compile(r"\s*(?:[\u0e00-\u0eff\u3040-\u9fff]|[^\W\u0e00-\u0eff\u3040-\u9fff]+|\S)")
_BLANK_LINES = re.compile(r"\n\s*\n\s*")
_SPACES = re.compile(r"[^\S\n]+")
# Texts that have nothing to do with each other still agree in a short word here and there.
_LEAST_FIXED_CHARS = 6
_MAX_EXAMPLES = 4


@dataclass(frozen=True, slots=True)
class Piece:
    text: str | None
    """Fixed text, or None for a slot."""
    examples: tuple[str, ...] = ()
    """What members have in the slot. Empty text means that a member has nothing there."""


@dataclass(frozen=True, slots=True)
class Template:
    samples: int
    """How many members' text it is from. With one, no slot can show."""
    subject: list[Piece]
    text: list[Piece]
    is_cut: bool
    """The mails go on past the text that is kept."""


def template_of(loaded: LoadedBatch, stream: Stream) -> Template:
    excerpts = list(EXCERPTS.get_all(stream, loaded.batch.excerpted).values())
    texts = [each.text for each in excerpts]
    is_cut = any(len(text) >= MAX_OPENING_CHARS for text in texts)
    pieces = pieces_of([_BLANK_LINES.sub("\n\n", _SPACES.sub(" ", text)).strip() for text in texts])
    # Texts that were cut at one length end at different places in the template.
    if is_cut and len(pieces) > 1 and pieces[-1].text is None and max(map(len, pieces[-1].examples)) < 200:
        pieces.pop()
    subjects = [
        *(each.subject for each in excerpts),
        *(each.fingerprint.subject for each in loaded.exemplars or loaded.pinned),
    ]
    return Template(len(texts), pieces_of(list(dict.fromkeys(subjects))), pieces, is_cut)


def pieces_of(texts: Sequence[str]) -> list[Piece]:
    """Aligns each text with the most typical one. Fixed is what all of them have."""
    tokens = _typical_first([_TOKEN.findall(text) for text in texts])
    words = [[token.strip() for token in each] for each in tokens]
    if not any(words):
        return []
    places = [_places(words[0], each) for each in words]
    shared = sorted(
        at for at, count in Counter(at for each in places for at in each).items() if count == len(words)
    )
    runs = _fixed_runs([[each[at] for each in places] for at in shared], words)

    pieces: list[Piece] = []
    done = [0] * len(words)
    for starts, length in [*runs, ([len(each) for each in words], 0)]:
        values = ["".join(each[first:last]) for each, first, last in zip(tokens, done, starts, strict=True)]
        if any(values):
            if values[0][:1].isspace() and pieces:
                space = values[0].removesuffix(values[0].lstrip())
                pieces[-1] = Piece(f"{pieces[-1].text}{space}")
            pieces.append(Piece(None, tuple(dict.fromkeys(map(str.strip, values)))[:_MAX_EXAMPLES]))
        if length:
            pieces.append(Piece("".join(tokens[0][starts[0] : starts[0] + length])))
        done = [start + length for start in starts]
    return pieces


def _typical_first(tokens: list[list[str]]) -> list[list[str]]:
    """Returns the texts without any that is far from the rest, as a single one would leave nothing fixed."""
    if len(tokens) < 3:
        return tokens
    typical = max(tokens, key=lambda one: sum(Indel.normalized_similarity(one, other) for other in tokens))
    likeness = [Indel.normalized_similarity(typical, each) for each in tokens]
    near = [each for each, value in zip(tokens, likeness, strict=True) if value >= median(likeness) / 2]
    return sorted(near, key=lambda each: each is not typical)


def _places(typical: list[str], other: list[str]) -> dict[int, int]:
    """Maps the places of the words of their longest common subsequence from one text to the other."""
    blocks = LCSseq.editops(typical, other).as_matching_blocks()
    return {block.a + at: block.b + at for block in blocks for at in range(block.size)}


def _fixed_runs(shared: list[list[int]], words: list[list[str]]) -> list[tuple[list[int], int]]:
    """Returns the stretches of words that follow one another in every text: their starts and their length."""
    runs: list[tuple[list[int], int]] = []
    for places in shared:
        if runs and [start + runs[-1][1] for start in runs[-1][0]] == places:
            runs[-1] = (runs[-1][0], runs[-1][1] + 1)
        else:
            runs.append((places, 1))

    def is_telling(starts: list[int], length: int) -> bool:
        at_an_end = not any(starts) or [start + length for start in starts] == list(map(len, words))
        chars = sum(map(len, words[0][starts[0] : starts[0] + length]))
        return at_an_end or chars >= _LEAST_FIXED_CHARS

    return [run for run in runs if is_telling(*run)]
