"""Comparing a mail with a verdict's mails on the blocks that those counted as their own.

A block may have become common since the verdict was given. If it were left out here too, a spammer could free
a campaign by getting its text learned.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import chain

from msgspec.structs import replace

from mailflock.engine.batch import LoadedBatch, fingerprint_in
from mailflock.engine.comparing import says_some
from mailflock.engine.judging import judged_by_pin
from mailflock.engine.matching import Match, best_match
from mailflock.engine.member import Member
from mailflock.engine.model import Model
from mailflock.engine.nearby import Nearby
from mailflock.engine.reach import reaches
from mailflock.reading.blocks import LeftOut, kind_of
from mailflock.reading.fingerprint import Fingerprint, keys_in
from mailflock.reading.layout import SPANS
from mailflock.reading.reading import Reading, Sketch

# Of the paragraphs that a verdict's mails share. If there was one mail, its greeting is among them.
_MOST_PARAGRAPHS = 0.75


def match_with_kept_blocks(
    member: Member, reading: Reading, usual: Sketch, nearby: Nearby, model: Model
) -> tuple[Sketch, Match] | None:
    """Returns the mail's sketch with a verdict's blocks put back, if that verdict's batch then takes it."""
    for loaded, left_out in _verdicts_with_other_blocks(usual, nearby, model):
        sketch = reading.sketch(left_out)
        batches = {each.batch.id: each for each in (*nearby.judged, *nearby.candidates)}
        match = best_match(
            mail := replace(member, fingerprint=sketch.fingerprint), list(batches.values()), model
        )
        is_taken = match and match.loaded.batch.id == loaded.batch.id and match.score > 0
        if match and is_taken and reaches(mail, judged_by_pin(loaded), model):
            return sketch, match
    return None


def shared_blocks(members: Sequence[Member]) -> set[bytes]:
    """Returns the blocks that most of these mails count as their own."""
    known = [each.blocks for each in members if each.packed_blocks]
    counts = Counter(chain.from_iterable(known))
    return {key for key, count in counts.items() if 2 * count > len(known)}


def _verdicts_with_other_blocks(
    sketch: Sketch, nearby: Nearby, model: Model
) -> Iterator[tuple[LoadedBatch, LeftOut]]:
    """Yields each with what to leave out for it. Having the same banner as its mails is never enough."""
    mail, common, idf = sketch.fingerprint, sketch.common_blocks, model.feature_map.idf
    carried = {*common, *keys_in(sketch.own_blocks)}
    for loaded in nearby.judged:
        for group in loaded.pin.groups if loaded.pin and loaded.verdict else ():
            shared = shared_blocks(group)
            texts = {key for key in shared if kind_of(key) == "text"}
            is_carried = len(texts & carried) >= _MOST_PARAGRAPHS * len(texts)
            if shared & common and is_carried and _has_more_in_common(mail, group, model):
                yield loaded, LeftOut(common - shared)
    for loaded in nearby.candidates:
        whole = [each.fingerprint for each in loaded.pinned if each.counts_every_block]
        if whole and loaded.verdict and ("text" not in map(kind_of, common) or says_some(mail, whole, idf)):
            yield loaded, LeftOut(nothing=True)


def _has_more_in_common(mail: Fingerprint, group: Sequence[Member], model: Model) -> bool:
    """Says whether a mail has the group's mail program or some of its text, or has no text of its own."""
    others, program = list(map(fingerprint_in, group)), SPANS["header_order"]
    return (
        any(each.views[program] == mail.views[program] for each in others)
        or not any(mail.views[SPANS["words"]])
        or says_some(mail, others, model.feature_map.idf)
    )
