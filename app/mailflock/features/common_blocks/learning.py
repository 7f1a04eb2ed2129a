"""Learning which blocks a stream has in common. They are those that mails of several batches carry.

Under each block's key, the index lists the last batches that were seen with it. A campaign's fixed pitch
over random filler is there too, under the campaign and under the odd copy that failed to join it. Two things
tell it from a banner or a signature: its copies come from one tool and forged senders, outside any thread,
and one large batch that has nothing else in common keeps coming back.
"""

from collections import Counter
from collections.abc import Collection, Mapping
from itertools import filterfalse
from statistics import quantiles

import numpy as np
from numpy.typing import NDArray

from mailflock.engine.batch import LoadedBatch
from mailflock.engine.decide import Decision
from mailflock.engine.ids import ID_BYTES, ids_in
from mailflock.engine.kept_blocks import shared_blocks
from mailflock.engine.member import Member
from mailflock.features.common_blocks.blocks import add_learned, note_seen
from mailflock.reading.blocks import kind_of
from mailflock.reading.fingerprint import Fingerprint, keys_in
from mailflock.reading.layout import SPANS
from mailflock.store.change import Posting
from mailflock.store.index import COMMON, STRUCK
from mailflock.store.transaction import Transaction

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
_SLOTS_OF_UNLIKE_SUBJECTS = 12
_MAILS_PER_STRAY, _MAILS_PER_STRAY_OF_MANY_PROGRAMS = 2, 20
_PROGRAM, _SENDER_DOMAIN = SPANS["header_order"], SPANS["sender_domain"]


def learn_blocks(
    tx: Transaction, decision: Decision, postings: Mapping[bytes, bytes], *, keep_text: bool
) -> None:
    """Lists a new mail's batch under its blocks, and makes those common that this shows to be."""
    member, before, after, _, sketch = decision[:5]
    unmarked, listed = dict[bytes, bytes](), list[bytes]()
    for key in filter(postings.__contains__, keys_in(member.packed_blocks)):
        if COMMON not in (posting := postings[key]) and STRUCK not in posting:
            unmarked[key] = posting
            # Only an exemplar adds its batch, as nothing else would take it out again.
            is_due = member.id in after.batch.exemplars or member.batch_id in posting
            listed += [key] * (is_due and not posting.startswith(member.batch_id))
    tx.change.postings.append(Posting(listed, member.batch_id, _BATCHES_PER_BLOCK))

    if member.opened_batch:
        new = _in_many_batches(tx, member, unmarked, postings) if any(unmarked.values()) else []
    else:
        is_doubtful = member.score and member.score < _SURE_SCORE
        is_young = BATCHES_TO_LEARN <= after.batch.size <= _BATCHES_PER_BLOCK
        mails = [*before.exemplars, member]
        new = _frame_of(mails, unmarked, is_doubtful=bool(is_doubtful)) if is_doubtful or is_young else []
    for key in new:
        add_learned(tx, key, dict(sketch.blocks).get(key, "") if sketch and keep_text else "", member)
    if sketch and sketch.common_blocks:
        note_seen(tx, sketch.common_blocks, postings)


def _frame_of(exemplars: list[Member], unmarked: Collection[bytes], *, is_doubtful: bool) -> list[bytes]:
    """Returns what a batch shares, if it is a mistake: unrelated mail, joined by a long, unknown banner."""
    if not is_doubtful and "subject_tag" not in map(kind_of, unmarked):
        return []
    mails = [each.fingerprint for each in exemplars]
    # One sender's mails that each have a line of their own are more likely notifications.
    if len(mails) < BATCHES_TO_LEARN or len({each.views[_SENDER_DOMAIN] for each in mails}) == 1:
        return []
    shared = [key for key in shared_blocks(exemplars) if key in unmarked]
    kinds = set(map(kind_of, shared))
    if "text" not in kinds or not (is_doubtful or "subject_tag" in kinds):
        return []
    own = {view: _lower_quartile(_slots(mails, view, are_own=True).tolist()) for view in _OWN_SLOTS}
    # One tag on wholly unlike subjects is a gateway's, whatever the score and whoever sent them.
    is_tagged = "subject_tag" in kinds and own["subject"] >= _SLOTS_OF_UNLIKE_SUBJECTS
    has_own = all(own[view] >= least for view, least in _OWN_SLOTS.items())
    return shared if has_own and (is_tagged or (is_doubtful and _are_of_people(mails))) else []


def _lower_quartile(counts: list[int]) -> float:
    return quantiles(counts, method="inclusive")[0]


def _are_of_people(mails: list[Fingerprint]) -> bool:
    """Says whether enough speaks against the mails' being a pitch over filler."""
    # A pitch leads somewhere. But so does a wrapper, so with a link in common it only takes more mails.
    is_linked = 2 * int(np.count_nonzero(_slots(mails, "link_domains", are_own=False))) > len(mails)
    is_witnessed = _witnesses(mails) >= _WITNESSES - (not is_linked)
    # All may have one mail program. Then it takes more mails too, which show no picture and lead nowhere.
    if not is_witnessed and (is_linked or any(each.has("picture") for each in mails)):
        return False
    return len(mails) >= BATCHES_TO_LEARN * (1 + (is_linked or not is_witnessed))


def _slots(mails: list[Fingerprint], view: str, *, are_own: bool) -> NDArray[np.intp]:
    """Returns for each mail how many slots it has that no other has, or else that another has too."""
    values = np.array([bytearray(each.views[SPANS[view]]) for each in mails])
    is_own = (values[:, None] == values).sum(axis=1) == 1
    counts: NDArray[np.intp] = np.count_nonzero((is_own == are_own) & (values != 0), axis=1)
    return counts


def _in_many_batches(
    tx: Transaction, member: Member, unmarked: Mapping[bytes, bytes], carried: Collection[bytes]
) -> list[bytes]:
    """Returns the blocks of a lone mail that enough unrelated batches have had."""
    least = ID_BYTES * (1 if member.fingerprint.names_its_domain else BATCHES_TO_LEARN - 1)
    due = [key for key, posting in unmarked.items() if len(posting) >= least]
    # Without other text, the mail may be one more copy of whatever these blocks say.
    if not due or "text" not in map(kind_of, filterfalse(unmarked.__getitem__, unmarked)):
        return []
    tx.batches(list({batch_id for key in due for batch_id in ids_in(unmarked[key])}))  # In one trip.
    seen = {key: tx.batches(ids_in(unmarked[key])) for key in due}
    return [
        key for key in due if _is_widespread(member, seen[key]) and not _is_a_pitch(key, seen[key], carried)
    ]


def _is_widespread(member: Member, seen: list[LoadedBatch]) -> bool:
    mails = [member.fingerprint, *_samples(seen)]
    domains = Counter([each.views[_SENDER_DOMAIN] for each in mails])
    if member.fingerprint.names_its_domain and len(domains) == 1 < len(mails):
        return True  # A firm's signature, which a second batch is enough to show.
    is_witnessed = _witnesses(mails) + max(domains.values()) - 1 >= _WITNESSES
    return len(mails) >= (BATCHES_TO_LEARN if is_witnessed else _BATCHES_PER_BLOCK)


def _witnesses(mails: list[Fingerprint]) -> int:
    """Counts what speaks against their being of one campaign: each reply, and each mail program."""
    programs = [each.views[_PROGRAM] for each in mails if not each.has("in_thread")]
    return len(mails) - len(programs) + len(set(programs))


def _is_a_pitch(key: bytes, seen: list[LoadedBatch], carried: Collection[bytes]) -> bool:
    """Says whether a batch consists of this block, and is so large that the others are its strays.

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
