"""Learning which blocks a stream has in common. They are those that mails of several batches carry.

Under each block's key, the index lists the last batches that were seen with it. A campaign's fixed pitch
over random filler is there too, under the campaign and under the odd copy that failed to join it. What
tells it from a banner is that one large batch has nothing else in common, and keeps coming back.
"""

import os
from collections import Counter
from collections.abc import Mapping, Sequence, Set

from msgspec.structs import replace

from mailflock.fingerprint.blocks import kind_of
from mailflock.fingerprint.layout import SPANS
from mailflock.store.change import Change, Posting
from mailflock.store.items import ID_BYTES
from mailflock.store.postings import ids_in
from mailflock.window.batch import LoadedBatch
from mailflock.window.member import Member, concealed
from mailflock.window.records.common_blocks import (
    COMMON_BLOCKS,
    MAX_TEXT_CHARS,
    CommonBlock,
    is_marked,
    replace_block,
    seen_before_today,
    today,
)
from mailflock.window.stored import Window, load_batches

# Chosen by cross-validation. With fewer, a campaign that was split once or twice loses its own text.
BATCHES_TO_LEARN = int(os.environ.get("K", 4))
_BATCHES_PER_BLOCK = 12
_MANY_PROGRAMS = 6
_MAILS_PER_STRAY = 20
_PROGRAM = SPANS["header_order"]


def sightings(member: Member, is_exemplar: bool, postings: Mapping[bytes, bytes]) -> list[Posting]:
    """Puts the mail's batch first under its blocks. Only an exemplar adds it: nothing else takes it out."""
    batch_id = member.batch_id
    return [
        Posting(key, batch_id, _BATCHES_PER_BLOCK)
        for key in member.blocks
        if not (posting := postings.get(key, b"")).startswith(batch_id)
        and (is_exemplar or batch_id in posting)
        and not is_marked(posting)
    ]


def newly_common(window: Window, member: Member, postings: Mapping[bytes, bytes]) -> list[bytes]:
    """The blocks that a mail makes common by opening a batch."""
    least = (BATCHES_TO_LEARN - 1) * ID_BYTES
    due = [key for key in member.blocks if len(postings[key]) >= least and not is_marked(postings[key])]
    # Without other text, the mail may be one more copy of whatever these blocks say.
    if not due or not any(kind_of(key) == "text" and not postings[key] for key in member.blocks):
        return []
    ids = {batch_id for key in due for batch_id in ids_in(postings[key])}
    batches = {each.batch.id: each for each in load_batches(window, list(ids))}
    return [key for key in due if not _is_a_campaigns(key, ids_in(postings[key]), batches, postings.keys())]


def _is_a_campaigns(
    key: bytes, latest: list[bytes], batches: Mapping[bytes, LoadedBatch], carried: Set[bytes]
) -> bool:
    """A batch keeps a block until more other batches have come with it in a row than it has mails.

    It may itself be a mistake, made before the banner was known. So against many mail programs, it keeps the
    block only if the other batches are few enough to be its strays.
    """
    seen, kinds = list(map(batches.get, latest)), ("text", kind_of(key))
    programs = {each.exemplars[0].fingerprint.views[_PROGRAM] for each in seen if each and each.exemplars}
    least = len(seen) * _MAILS_PER_STRAY if len(programs) >= _MANY_PROGRAMS else 1
    for others_since, loaded in enumerate(seen):
        if loaded and loaded.batch.size > max(others_since, least):
            shared = {each for each in shared_blocks(loaded.exemplars) if kind_of(each) in kinds}
            if key in shared and shared <= carried:
                return True
    return False


def shared_blocks(exemplars: Sequence[Member]) -> set[bytes]:
    """Those that most of them count as their own."""
    known = [each.blocks for each in exemplars if each.packed_blocks]
    counts = Counter(key for blocks in known for key in blocks)
    return {key for key, count in counts.items() if 2 * count > len(known)}


def learning(
    window: Window, member: Member, texts: Mapping[bytes, str], seen: Mapping[bytes, bytes]
) -> Change | None:
    """Makes the blocks in `texts` common, and notes once a day that those in `seen` are still in use."""
    change = Change()
    for key, text in texts.items():
        if not COMMON_BLOCKS.watch(window, key, change):
            addresses = tuple(map(concealed, dict.fromkeys(filter(None, member.addresses))))
            now, shown = member.arrival / 1e6, " ".join(text.split())[:MAX_TEXT_CHARS]
            replace_block(
                change, key, None, CommonBlock("learned", now, today(), shown, "", member.id, addresses)
            )
    for key, posting in seen.items():
        if seen_before_today(posting) and (block := COMMON_BLOCKS.watch(window, key, change)):
            replace_block(change, key, block, replace(block, last_seen=today()))
    return change if change.postings else None
