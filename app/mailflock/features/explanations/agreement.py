"""How two mails agree in one part, in words that can be checked against them.

Only what is stored of both can be called the same. A sketch is a sample, so of that the words give the count.
"""

from collections.abc import Callable
from typing import NamedTuple

from mailflock.engine.member import Member
from mailflock.engine.reasons import MOST_NAMED
from mailflock.reading.fingerprint import MAX_SUBJECT_CHARS
from mailflock.reading.layout import SIZES, SPANS, STEPS_PER_DOUBLING

# Fewer samples than this share are a small overlap, and no reason to give for a batch.
_ALIKE = 0.35
# Sizes are stored on a log scale. So many steps are a factor of 1.4.
_SIZE_STEPS = STEPS_PER_DOUBLING // 2
_GREY_LEVELS, _ALIKE_GREYS = 255, 0.1
_SIZE_NAMES = {
    "words": "number of words",
    "lines": "number of lines",
    "tags": "number of HTML tags",
    "links": "number of links",
    "subject": "length of the subject",
    "attachments": "number of files",
    "inline_pictures": "number of inline pictures",
    "picture_width": "picture's width",
    "picture_height": "picture's height",
    "picture_bytes": "picture's file size",
}


class Agreement(NamedTuple):
    words: str
    is_alike: bool


Comparer = Callable[[Member, Member], Agreement]


def sampled(**views: str) -> Comparer:
    """Compares the first of these views, and also the most alike of the others if the first is not alike."""

    def compare(one: Member, other: Member) -> Agreement:
        counts = [(*_samples(view, one, other), name) for view, name in views.items()]
        best = max(counts, key=lambda each: each[0] / max(1, each[1]))
        named = dict.fromkeys([counts[0], *[best] * (not _is_much(*counts[0][:2]))])
        said = [f"{shared} of {of} sampled {name} agree" for shared, of, name in named if of]
        return Agreement("; ".join(said) or "neither has any", _is_much(*best[:2]))

    return compare


def subject(one: Member, other: Member) -> Agreement:
    first, second = one.fingerprint.subject, other.fingerprint.subject
    found = sampled(subject="runs of letters")(one, other)
    if not first or not second:
        return found
    if first != second:
        return found._replace(
            words=f"different; {found.words}" if _samples("subject", one, other)[1] else "different"
        )
    is_whole = len(first) < MAX_SUBJECT_CHARS and "#" not in first and "…" not in first
    return Agreement("the same" if is_whole else "the same as far as it is shown", True)


def exactly(view: str, value_of: Callable[[Member], str]) -> Comparer:
    """Compares a value such as an address. A mail that a verdict has kept may have only its checksum."""

    def compare(one: Member, other: Member) -> Agreement:
        values, has_one_checksum = (value_of(one), value_of(other)), _samples(view, one, other) == (1, 1)
        if not all(values):
            return Agreement("the same checksum" if has_one_checksum else "different", has_one_checksum)
        if values[0] == values[1]:
            return Agreement("the same", True)
        return Agreement("different, but with the same checksum" if has_one_checksum else "different", False)

    return compare


def link_domains(one: Member, other: Member) -> Agreement:
    found = sampled(link_domains="domains")(one, other)
    if not one.link_domains or not other.link_domains:
        return found
    shared = sorted(set(one.link_domains).intersection(other.link_domains))
    more = " and more" * (len(shared) > MOST_NAMED)
    words = f"both link to {', '.join(shared[:MOST_NAMED])}{more}" if shared else "none in common"
    return Agreement(words, bool(shared) and found.is_alike)


def files(one: Member, other: Member) -> Agreement:
    if set(one.files).isdisjoint(other.files):
        return sampled(attachments="checksums of files")(one, other)
    return Agreement("both have the same file", True)


def picture(one: Member, other: Member) -> Agreement:
    first, second = (each.fingerprint.views[SPANS["thumbnail"]] for each in (one, other))
    apart = sum(abs(a - b) for a, b in zip(first, second, strict=True)) / len(first) / _GREY_LEVELS
    return Agreement(f"the largest differ by {apart:.0%} in light and dark areas", apart <= _ALIKE_GREYS)


def sizes(one: Member, other: Member) -> Agreement:
    """Names the sizes that are alike. Unrelated mails have such sizes too, so they tie nothing together."""
    levels = zip(SIZES, *(each.fingerprint.views[SPANS["sizes"]] for each in (one, other)), strict=True)
    near = [
        _SIZE_NAMES[name]
        for name, a, b in levels
        if name in _SIZE_NAMES and a and b and abs(a - b) <= _SIZE_STEPS
    ]
    return Agreement(f"similar in {', '.join(near)}" if near else "not similar", False)


def brand(*_: Member) -> Agreement:
    return Agreement("each has its sender's domain in its text or its sender's name", False)


def copy(one: Member, other: Member) -> Agreement:
    shared, of = _samples("verbatim", one, other)
    if shared == of > 1:
        return Agreement("the same text apart from links and quotes, or nothing but the same files", True)
    return Agreement("the checksums of these two different mails agree in part", False)


def _samples(view: str, one: Member, other: Member) -> tuple[int, int]:
    """Returns how many of a view's samples agree, and how many the two mails have."""
    pairs = list(zip(one.fingerprint.views[SPANS[view]], other.fingerprint.views[SPANS[view]], strict=True))
    return sum(a == b != 0 for a, b in pairs), sum(map(any, pairs))


def _is_much(shared: int, of: int) -> bool:
    return shared > 0 and shared >= _ALIKE * of
