"""A simulated operator, who knows the labels of the mail so far and corrects the window's errors."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from functools import partial

from mailflock.features.audit.trail import Author
from mailflock.features.corrections.corrections import confirm
from mailflock.features.corrections.merging import merge
from mailflock.features.corrections.splitting import MAX_SPLIT, Wanted, split
from mailflock.learning.labelled.streams import LabelledMail
from mailflock.store.stream import Stream

_AUTHOR = Author("simulated operator")

Known = dict[bytes, LabelledMail]
"""By the mail's id, in order of arrival."""
_Error = tuple[int, Callable[[], object]]
"""How many mails it concerns, and what corrects it."""


def correct(stream: Stream, known: Known, most: int) -> None:
    """Splits, then merges, the largest errors first. What is left of `most` confirms the largest batches."""
    made = 0
    for errors in (_wrong_joins, _misses):
        while made < most and (found := list(errors(stream, known))):
            max(found, key=lambda error: error[0])[1]()
            made += 1
    batches = sorted(_batches(stream, known).items(), key=lambda batch: -len(batch[1]))
    untouched = [key for key, mails in batches if len(mails) > 1 and not stream.batches([key])[0].pin]
    for batch_id in untouched[: most - made]:
        confirm(stream, batch_id, _AUTHOR)


def _wrong_joins(stream: Stream, known: Known) -> Iterator[_Error]:
    for batch_id, mails in _batches(stream, known).items():
        for family, _ in Counter(known[each].family for each in mails).most_common()[1:]:
            strangers = [each for each in mails if known[each].family == family][:MAX_SPLIT]
            yield len(strangers), partial(split, stream, Wanted(batch_id, strangers), _AUTHOR)


def _misses(stream: Stream, known: Known) -> Iterator[_Error]:
    pieces = defaultdict(list)
    for batch_id, mails in _batches(stream, known).items():
        label, count = Counter(known[each].batch for each in mails).most_common(1)[0]
        pieces[label].append((count, batch_id))
    for found in pieces.values():
        (_, largest), *strays = sorted(found, key=lambda piece: -piece[0])
        for count, stray in strays:
            yield count, partial(merge, stream, stray, largest, _AUTHOR)


def _batches(stream: Stream, known: Known) -> dict[bytes, list[bytes]]:
    batches = defaultdict(list)
    for member in stream.window.mails(list(known)):
        batches[member.batch_id].append(member.id)
    return batches
