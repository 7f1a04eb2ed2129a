"""Learning which blocks a stream has in common. They are those that mails of several batches carry.

Under each block's key, the index lists the last batches that were seen with it. A campaign's fixed pitch
over random filler is there too, under the campaign and under the odd copy that failed to join it. Two things
tell it from a banner or a signature: its copies come from one tool and forged senders, outside any thread,
and one large batch that has nothing else in common keeps coming back.
"""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence

import numpy as np
from msgspec.structs import replace
from numpy.typing import NDArray

from mailflock.reading.blocks import kind_of
from mailflock.reading.fingerprint import Fingerprint
from mailflock.reading.layout import SPANS
from mailflock.store.change import Change, Posting
from mailflock.store.items import ID_BYTES
from mailflock.store.postings import ids_in
from mailflock.window.batch import LoadedBatch
from mailflock.window.member import Member, concealed
from mailflock.window.records.common_blocks import (
    COMMON_BLOCKS,
    CommonBlock,
    is_marked,
    kept_text,
    replace_block,
    seen_before_today,
    today,
)
from mailflock.window.stored import Window, load_batches

# With fewer, a campaign that was split once or twice loses its own text.
BATCHES_TO_LEARN = 4
# So many batches make a block common even if all come from one tool, as with a bulk mail provider's footer.
_BATCHES_PER_BLOCK = 12
# Of those, so many must show that it is no single campaign's.
_WITNESSES = 3
_MANY_PROGRAMS = 6
# A copy of a template scores more. A name in a greeting gives a mail fewer slots that no other has.
_SURE_SCORE = 3.0
_OWN_SLOTS = {"subject": 2, "phrases": 4}
_MAILS_PER_STRAY, _MAILS_PER_STRAY_OF_MANY_PROGRAMS = 2, 20
_PROGRAM, _SENDER_DOMAIN = SPANS["header_order"], SPANS["sender_domain"]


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


def newly_common(
    window: Window, member: Member, joined: LoadedBatch, postings: Mapping[bytes, bytes]
) -> list[bytes]:
    """The blocks that a mail makes common."""
    if member.opened_batch:
        return _in_many_batches(window, member, postings)
    return (
        _frame_of([*joined.exemplars, member], postings)
        if member.score and member.score < _SURE_SCORE
        else []
    )


def _frame_of(exemplars: list[Member], postings: Mapping[bytes, bytes]) -> list[bytes]:
    """What a batch shares, if it is a mistake: people's mail, joined by a long banner not yet known."""
    mails = [each.fingerprint for each in exemplars]
    # One sender's mails that each have a line of their own are more likely notifications.
    if len(mails) < BATCHES_TO_LEARN or len({each.views[_SENDER_DOMAIN] for each in mails}) == 1:
        return []
    # A pitch leads somewhere. But so does a wrapper, so with a link in common it only takes more mails.
    is_linked = 2 * np.count_nonzero(_slots(mails, "link_domains", are_own=False)) > len(mails)
    if len(mails) < BATCHES_TO_LEARN * (1 + is_linked) or _witnesses(mails) < _WITNESSES - (not is_linked):
        return []
    if any(
        np.quantile(_slots(mails, view, are_own=True), 0.25) < least for view, least in _OWN_SLOTS.items()
    ):
        return []
    shared = [key for key in shared_blocks(exemplars) if key in postings and not is_marked(postings[key])]
    return shared if "text" in map(kind_of, shared) else []


def _slots(mails: list[Fingerprint], view: str, *, are_own: bool) -> NDArray[np.intp]:
    """For each mail, how many it has that no other has, or else that another has too."""
    values = np.array([bytearray(each.views[SPANS[view]]) for each in mails])
    is_own = (values[:, None] == values).sum(axis=1) == 1
    counts: NDArray[np.intp] = np.count_nonzero((is_own == are_own) & (values != 0), axis=1)
    return counts


def _in_many_batches(window: Window, member: Member, postings: Mapping[bytes, bytes]) -> list[bytes]:
    least = ID_BYTES * (1 if member.fingerprint.names_its_domain else BATCHES_TO_LEARN - 1)
    due = [key for key in member.blocks if len(postings[key]) >= least and not is_marked(postings[key])]
    # Without other text, the mail may be one more copy of whatever these blocks say.
    if not due or not any(kind_of(key) == "text" and not postings[key] for key in member.blocks):
        return []
    ids = {batch_id for key in due for batch_id in ids_in(postings[key])}
    batches = {each.batch.id: each for each in load_batches(window, list(ids))}
    seen = {key: [batches[each] for each in ids_in(postings[key]) if each in batches] for key in due}
    widespread = [key for key in due if _is_widespread(member, seen[key])]
    return [key for key in widespread if not _is_a_pitch(key, seen[key], postings)]


def _is_widespread(member: Member, seen: list[LoadedBatch]) -> bool:
    mails = [member.fingerprint, *_samples(seen)]
    domains = Counter(each.views[_SENDER_DOMAIN] for each in mails)
    if member.fingerprint.names_its_domain and len(domains) == 1 < len(mails):
        return True  # A firm's signature, which a second batch is enough to show.
    is_witnessed = _witnesses(mails) + max(domains.values()) - 1 >= _WITNESSES
    return len(mails) >= (BATCHES_TO_LEARN if is_witnessed else _BATCHES_PER_BLOCK)


def _witnesses(mails: list[Fingerprint]) -> int:
    """Against their being of one campaign: each reply, and each mail program."""
    return sum(each.has("in_thread") for each in mails) + len(
        {each.views[_PROGRAM] for each in mails if not each.has("in_thread")}
    )


def _is_a_pitch(key: bytes, seen: list[LoadedBatch], carried: Collection[bytes]) -> bool:
    """Whether a batch consists of this block, and is so large that the others are its strays.

    That batch may be a mistake, made before a banner was known. So it counts for less against many programs.
    """
    is_varied = len({each.views[_PROGRAM] for each in _samples(seen)}) >= _MANY_PROGRAMS
    least = len(seen) * (_MAILS_PER_STRAY_OF_MANY_PROGRAMS if is_varied else _MAILS_PER_STRAY)
    for loaded in (each for each in seen if each.batch.size > least):
        shared = {each for each in shared_blocks(loaded.exemplars) if kind_of(each) in ("text", kind_of(key))}
        if key in shared and shared.issubset(carried):
            return True
    return False


def _samples(batches: list[LoadedBatch]) -> list[Fingerprint]:
    return [exemplar.fingerprint for each in batches for exemplar in each.exemplars[:1]]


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
            now, shown = member.arrival / 1e6, kept_text(text)
            replace_block(
                change, key, None, CommonBlock("learned", now, today(), shown, "", member.id, addresses)
            )
    for key, posting in seen.items():
        if seen_before_today(posting) and (block := COMMON_BLOCKS.watch(window, key, change)):
            replace_block(change, key, block, replace(block, last_seen=today()))
    return change if change.postings else None
