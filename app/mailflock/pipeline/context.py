"""A mail as its stream sees it: without the blocks that are common there, and without its parent's words.

A mail is first read with a guess at what is common. The look-up says whether that was right. If not, which
is rare, it is read again, so that the result never depends on what a worker happened to know.
"""

import time
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from mailflock.engine.matching import Match, best_match, has_own_content
from mailflock.engine.model import Model
from mailflock.engine.own_content import says_some
from mailflock.reading.blocks import kind_of
from mailflock.reading.fingerprint import Fingerprint
from mailflock.reading.layout import SPANS
from mailflock.reading.reading import Reading, block_texts, read_again
from mailflock.reading.sifting import LeftOut
from mailflock.store.postings import ids_in
from mailflock.window import common, index
from mailflock.window.arriving.entering import Placement
from mailflock.window.batch import LoadedBatch
from mailflock.window.member import Member, concealed, message_id_in
from mailflock.window.records.common_blocks import MAX_LEARNED
from mailflock.window.stream import Neighbourhood, Stream

# Of those that a verdict's mails share. If there was one mail, its greeting is among them.
_MOST_PARAGRAPHS = 0.75


class Sight(NamedTuple):
    reading: Reading
    member: Member
    near: Neighbourhood


def in_context(reading: Reading, member: Member, stream: Stream) -> Sight:
    sight = _looked_up(reading, member, stream)
    quoted = _parents_paragraphs(sight, stream)
    # Leaving a paragraph out takes its links along, which may bring one more link into view.
    for again in range(2):
        found, struck = sight.near.common, sight.near.struck
        if found == sight.reading.common_blocks and (again or not (quoted or struck)):
            break
        _correct_the_guess(stream, sight)
        sight = _looked_up(read_again(reading, LeftOut(found, quoted, struck)), member, stream)
    return sight


def as_a_verdict_saw_it(sight: Sight, stream: Stream, model: Model) -> tuple[Sight, Match] | None:
    """Read as the mails were that a verdict was given on, if the mail then matches that verdict's batch.

    So nobody frees a campaign by making its text common, and no upgrade does by reading mail better.
    """
    for loaded, left_out in _earlier_readings(sight, stream, model):
        whole = _looked_up(read_again(sight.reading, left_out), sight.member, stream)
        match = best_match(whole.member.fingerprint, whole.near.candidates, model)
        is_there = match and match.score > 0 and match.loaded.batch.id == loaded.batch.id
        if match and is_there and has_own_content(whole.member.fingerprint, match, model):
            return whole, match
    return None


def _earlier_readings(sight: Sight, stream: Stream, model: Model) -> Iterator[tuple[LoadedBatch, LeftOut]]:
    """A banner above a verdict's mails must not be enough, so each way first asks for more of them."""
    now, near, mail = time.time(), sight.near, sight.member.fingerprint
    for loaded in stream.batches(near.pins_on_common) if near.pins_on_common else ():
        for group in loaded.pin.groups if loaded.pin and loaded.pin.verdict_at(now) else ():
            shared = common.shared_blocks(group)
            texts = {key for key in shared if kind_of(key) == "text"}
            is_carried = len(texts & near.blocks.keys()) >= _MOST_PARAGRAPHS * len(texts)
            if shared & near.common and is_carried and _is_akin(mail, group, model):
                yield loaded, LeftOut(near.common - shared)
    for loaded in (each for each in near.candidates if each.pin and each.pin.verdict_at(now)):
        old = [each.fingerprint for each in loaded.pinned if each.fingerprint.is_format_1]
        if old and ("text" not in map(kind_of, near.common) or says_some(mail, old, model.feature_map.idf)):
            yield loaded, LeftOut(as_format_1=True)


def _is_akin(mail: Fingerprint, group: Sequence[Member], model: Model) -> bool:
    """Beyond common blocks: by some of what it says, by its mail program, or as it has nothing else."""
    others, program = [each.fingerprint for each in group], SPANS["header_order"]
    is_same_program = any(each.views[program] == mail.views[program] for each in others)
    return (
        is_same_program
        or not any(mail.views[SPANS["words"]])
        or says_some(mail, others, model.feature_map.idf)
    )


def learn_from(sight: Sight, placement: Placement, stream: Stream, *, keep_text: bool) -> None:
    """Once the mail has entered."""
    new = common.newly_common(stream.window, placement.member, placement.target, sight.near.blocks)
    texts = block_texts(sight.reading) if new and keep_text else {}
    learned = {key: texts.get(key, "") for key in new}
    if change := common.learning(stream.window, sight.member, learned, sight.near.blocks):
        stream.window.commit(change)
        stream.likely_common.update(new)


def _looked_up(reading: Reading, member: Member, stream: Stream) -> Sight:
    if reading.fingerprint.views != member.fingerprint.views or reading.own_blocks != member.packed_blocks:
        # The member's subject is empty where no text may be stored.
        fingerprint = reading.fingerprint._replace(subject=member.fingerprint.subject)
        member = replace(member, fingerprint=fingerprint, packed_blocks=reading.own_blocks)
    return Sight(reading, member, stream.neighbourhood(member, left_out=list(reading.common_blocks)))


def _correct_the_guess(stream: Stream, sight: Sight) -> None:
    if len(stream.likely_common) > 2 * MAX_LEARNED:
        stream.likely_common.clear()
    stream.likely_common.difference_update(sight.reading.common_blocks - sight.near.common)
    stream.likely_common.update(sight.near.common)


def _parents_paragraphs(sight: Sight, stream: Stream) -> frozenset[bytes]:
    """Those of the mail that this one answers, if it repeats any unmarked. None of a mail under a verdict."""
    parent_id, near = message_id_in(sight.reading.head.in_reply_to), sight.near
    if not parent_id or sight.member.fingerprint.has("quotes"):
        return frozenset()
    if not (repeated := {key for key in sight.member.blocks if near.blocks[key]} - near.common):
        return frozenset()
    keys = [index.mail_key("message_id", each) for each in (parent_id, concealed(parent_id))]
    for parent in stream.window.mails(ids_in(b"".join(stream.window.look_up(keys).values()))[:1]):
        paragraphs = frozenset(key for key in parent.blocks if kind_of(key) == "text")
        if paragraphs & repeated and not any(
            each.pin and each.pin.verdict for each in stream.batches([parent.batch_id])
        ):
            return paragraphs
    return frozenset()
