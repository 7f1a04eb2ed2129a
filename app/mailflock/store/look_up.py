"""Finding what the store has near a mail.

A mail is sketched with a guess at which of its blocks are common, and the look-up that it makes anyway says
whether the guess was right. If not, it is sketched again, so no result depends on what a worker knew.
"""

from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache
from operator import attrgetter
from typing import NamedTuple

from mailflock.engine.batch import FLAGGED, Join, LoadedBatch
from mailflock.engine.ids import ids_in
from mailflock.engine.judging import WITNESSES_TO_EXTEND
from mailflock.engine.member import Member, message_id_in
from mailflock.engine.nearby import Nearby
from mailflock.engine.rules import has_totals_for
from mailflock.reading.blocks import LeftOut, kind_of
from mailflock.reading.digests import concealed
from mailflock.reading.fingerprint import Fingerprint, keys_in
from mailflock.reading.layout import KEY_BYTES
from mailflock.reading.limits import MAX_RECIPIENTS
from mailflock.reading.reading import Reading, Sketch
from mailflock.settings.policy import Rule
from mailflock.store import index
from mailflock.store.index import Ballot, elected, keys_on
from mailflock.store.queries import find_batch
from mailflock.store.stream import Stream
from mailflock.store.tables import Source
from mailflock.store.transaction import Transaction

_is_merged = attrgetter("batch.merging")


class _Ballots(NamedTuple):
    own: Ballot
    pinned: Ballot
    copy: Ballot
    judged: Ballot
    """Under these are the pins whose mails had one of its common blocks as their own."""
    others: Ballot


class _Keys(NamedTuple):
    """The index keys that one mail looks up."""

    ballots: _Ballots
    blocks: list[bytes]
    all: list[bytes]


class Breadth(NamedTuple):
    """How far down the votes a mail looks for candidates."""

    batches: int = index.CANDIDATES
    least_share: float = index.LEAST_SHARE


_SERVING = Breadth()


def look_up(
    tx: Transaction,
    member: Member,
    reading: Reading | None = None,
    breadth: Breadth = _SERVING,
    rules: Sequence[Rule] = (),
) -> Nearby:
    """Returns the batches that a mail may join, or the one that has an earlier try of it."""
    sketch = reading.sketch(tx.stream.guess) if reading else None
    keys = _keys_of(member, sketch)
    found = tx.look_up(keys.all)
    if reading and sketch:
        quoted = _parents_paragraphs(tx, reading, sketch, found) if reading.head.in_reply_to else frozenset()
        # Leaving a paragraph out takes its links along, which may bring one more link into view.
        for is_second in (False, True):
            common, struck = _common_and_struck(keys.blocks, found)
            if common == sketch.common_blocks and (is_second or not (quoted or struck)):
                break
            tx.stream.correct_guess(common, sketch.common_blocks - common)
            sketch = reading.sketch(LeftOut(frozenset(common), quoted, frozenset(struck)))
            keys = _keys_of(member, sketch)
            found = tx.look_up(keys.all)

    if (
        member.retry_key
        and (earlier := earlier_try(tx, member))
        and (home := find_batch(tx, earlier.batch_id))
    ):
        return Nearby(tx.name, tx.now, (), found, sketch, (), _with_witnessed(tx, home, rules), earlier)
    ballots = keys.ballots
    judged = tx.batches(elected(ballots.judged, found)) if ballots.judged.keys else []
    candidates = tx.batches(voted := _voted(ballots, found, breadth))
    if len(candidates) < len(voted) or any(map(_is_merged, candidates)):  # It happened after the look-up.
        candidates = list({each.batch.id: each for key in voted if (each := find_batch(tx, key))}.values())
    for at, each in enumerate(candidates):
        candidates[at] = _with_witnessed(tx, each, rules) if each.batch.witnesses else each
    return Nearby(tx.name, tx.now, candidates, found, sketch, judged, copied=found[ballots.copy.keys[0]])


def _with_witnessed(tx: Transaction, loaded: LoadedBatch, rules: Sequence[Rule]) -> LoadedBatch:
    """Reads the mails that a batch's evidence is about, if that may be enough to act on."""
    batch = loaded.batch
    if loaded.holds_back:
        may_act = len(batch.witnesses) >= WITNESSES_TO_EXTEND
    else:  # The next mail may bring the last piece.
        hoped = batch.joined_by([Join(tx.now, 0, 0, MAX_RECIPIENTS, FLAGGED, True, 1)])
        may_act = any(each.asks_for_evidence and has_totals_for(each, hoped) for each in rules)
    return tx.with_witnessed(loaded) if may_act else loaded


def ballots_of(stream: Stream, member: Member, reading: Reading | None, sender: bytes) -> Iterable[Ballot]:
    """Returns what a mail is likely to look up, so that a transaction can fetch that in one trip."""
    ballots = _keys_of(member, reading.sketch(stream.guess) if reading else None).ballots
    return [Ballot(keys, most, sender) for keys, most, _ in ballots] if sender else ballots


def earlier_try(source: Source, member: Member) -> Member | None:
    """Returns the mail that was stored under the same retry key."""
    (posting,) = source.look_up([member.retry_key[:KEY_BYTES]]).values()
    for each in source.mails(ids_in(posting)) if posting else ():
        if each.retry_key == member.retry_key:
            return each
    return None


def _keys_of(member: Member, sketch: Sketch | None) -> _Keys:
    if not sketch:
        return _keys(member.fingerprint, member.packed_blocks, frozenset(), member.retry_key)
    return _keys(sketch.fingerprint, sketch.own_blocks, sketch.common_blocks, member.retry_key)


# A mail needs them for its group's fetch, and again at its turn.
@lru_cache(maxsize=64)
def _keys(fingerprint: Fingerprint, own_blocks: bytes, common: frozenset[bytes], retry_key: bytes) -> _Keys:
    own, blocks = keys_in(fingerprint.packed_keys), [*keys_in(own_blocks), *common]
    ballots = _Ballots(
        Ballot(own, index.CANDIDATES),
        Ballot(list(map(index.pinned_key, own)), index.PINNED_CANDIDATES),
        Ballot([index.copy_key(fingerprint)], 1),
        Ballot(list(map(index.pinned_key, sorted(common))), index.PINNED_CANDIDATES),
        Ballot([*blocks, retry_key[:KEY_BYTES]] if retry_key else blocks, 0),
    )
    return _Keys(ballots, blocks, list(keys_on(ballots)))


def _voted(ballots: _Ballots, found: Mapping[bytes, bytes], breadth: Breadth) -> list[bytes]:
    voted = elected(Ballot(ballots.own.keys, breadth.batches), found, breadth.least_share)
    if any(pins := list(map(found.__getitem__, ballots.pinned.keys))):
        voted += elected(ballots.pinned, found) + index.under_most(pins)
    return list(dict.fromkeys(voted + ids_in(found[ballots.copy.keys[0]])))


def _common_and_struck(blocks: list[bytes], found: Mapping[bytes, bytes]) -> tuple[set[bytes], set[bytes]]:
    common, struck = set[bytes](), set[bytes]()
    for key in blocks:
        if index.COMMON in found[key]:
            common.add(key)
        elif index.STRUCK in found[key]:
            struck.add(key)
    return common, struck


def _parents_paragraphs(
    tx: Transaction, reading: Reading, sketch: Sketch, found: Mapping[bytes, bytes]
) -> frozenset[bytes]:
    """Returns the paragraphs of the mail that this one answers, if it repeats any without quote marks.

    Those of a mail under a verdict are not left out, or spam could pose as a reply to its own first copy.
    """
    parent_id = message_id_in(reading.head.in_reply_to)
    repeated = {key for key in keys_in(sketch.own_blocks) if found[key] and index.COMMON not in found[key]}
    if not parent_id or not repeated or sketch.fingerprint.has("quotes"):
        return frozenset()
    named = tx.look_up([index.mail_key("message_id", each) for each in (parent_id, concealed(parent_id))])
    for parent in tx.mails(ids_in(b"".join(named.values()))[:1]):
        paragraphs = frozenset(key for key in parent.blocks if kind_of(key) == "text")
        if paragraphs & repeated and not ((loaded := find_batch(tx, parent.batch_id)) and loaded.verdict):
            return paragraphs
    return frozenset()
