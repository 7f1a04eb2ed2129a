"""The index from keys to batches, and how its look-ups vote for the few batches worth scoring."""

from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from xxhash import xxh3_64_digest

from mailflock.reading.fingerprint import Fingerprint
from mailflock.reading.layout import SPANS
from mailflock.reading.sketch import KEY_BYTES
from mailflock.store.items import ID_BYTES
from mailflock.store.postings import ids_in
from mailflock.window.member import Member, digest

BATCHES_PER_KEY = 4
# Only other pins can push a pin out from under a key.
PINS_PER_KEY = 16
# Mail to many recipients may arrive as many mails with one Message-ID.
MAILS_PER_KEY = 1000
# A key with one batch gets a vote of 1, with two 1/4 each, with three 1/9. A full key is crowded:
# unrelated mails share it. All crowded keys of a mail together count for less than any other key.
_CROWDED_VOTE = 1 / 256
_NOVEL_SHARE = 0.25
_LASTING = [SPANS[view] for view in ("verbatim", "sender", "header_order", "header_shapes", "mime_tree")]


class Reach(NamedTuple):
    """How far down the votes a mail looks for candidates."""

    batches: int
    least_share: float
    """Of the leader's votes."""


SERVING = Reach(batches=8, least_share=1 / 16)
PINNED = Reach(batches=4, least_share=1 / 16)


class Keys(NamedTuple):
    """What a mail looks up."""

    own: list[bytes]
    pinned: list[bytes]
    retry: list[bytes]
    copy: bytes
    blocks: list[bytes]
    pinned_blocks: list[bytes]

    @classmethod
    def of(cls, member: Member, left_out: Sequence[bytes]) -> "Keys":
        """`left_out` are the blocks that it was read without."""
        own, retry = member.fingerprint.keys, [retry_key(member)] if member.retry_key else []
        copy, blocks = copy_key(member.fingerprint), [*member.blocks, *left_out]
        return cls(own, list(map(pinned, own)), retry, copy, blocks, list(map(pinned, left_out)))

    def all(self) -> list[bytes]:
        return [*self.own, *self.pinned, *self.retry, self.copy, *self.blocks, *self.pinned_blocks]

    def voted(self, found: Mapping[bytes, bytes], reach: Reach = SERVING) -> list[bytes]:
        """The batches to score."""
        voted = best_voted(map(found.__getitem__, self.own), reach)
        voted += best_voted(map(found.__getitem__, self.pinned), PINNED)
        return list(dict.fromkeys(voted + ids_in(found[self.copy])))


def is_crowded(posting: bytes) -> bool:
    return len(posting) >= BATCHES_PER_KEY * ID_BYTES


def best_voted(postings: Iterable[bytes], reach: Reach) -> list[bytes]:
    """Equal votes keep the order of the keys, then of recency, so the result never depends on ids."""
    votes: dict[bytes, float] = {}
    for posting in filter(None, postings):
        ids = ids_in(posting)
        vote = _CROWDED_VOTE if is_crowded(posting) else len(ids) ** -2
        for batch_id in ids:
            votes[batch_id] = votes.get(batch_id, 0) + vote
    ranked = sorted(votes, key=votes.__getitem__, reverse=True)[: reach.batches]
    return [batch_id for batch_id in ranked if votes[batch_id] >= votes[ranked[0]] * reach.least_share]


def is_novel(member: Member, batch_id: bytes, postings: Mapping[bytes, bytes]) -> bool:
    """Whether the mail would be a useful exemplar. A near copy would only push out one that differs."""
    keys = member.fingerprint.keys
    return sum(batch_id not in postings[key] for key in keys) > _NOVEL_SHARE * len(keys)


def selective(postings: Mapping[bytes, bytes]) -> dict[bytes, bytes]:
    return {key: posting for key, posting in postings.items() if not is_crowded(posting)}


def keys_of(exemplars: Iterable[Member]) -> set[bytes]:
    """A batch is indexed under its exemplars' keys, so its entries can be found to go."""
    return {key for exemplar in exemplars for key in exemplar.fingerprint.keys}


def blocks_of(exemplars: Iterable[Member]) -> set[bytes]:
    """It is also listed under their blocks. These do not vote, but show what many batches have in common."""
    return {key for exemplar in exemplars for key in exemplar.blocks}


def copy_key(fingerprint: Fingerprint) -> bytes:
    """Leads an exact copy of any member to its batch, whose exemplars may share no other key with it.

    It is made of views that stay the same when a block becomes common.
    """
    views = fingerprint.views
    lasting = views if fingerprint.is_format_1 else b"".join([views[span] for span in _LASTING])
    return xxh3_64_digest(lasting)[:KEY_BYTES]


def pinned(key: bytes) -> bytes:
    """Where pins are kept for this key, apart from the window's traffic. No other key is this long."""
    return b"p" + key


# Mails share the index with batches, under keys made from the ids that an operator or a client has.


def mail_keys(member: Member) -> list[bytes]:
    named = (
        ("message_id", member.message_id),
        ("queue_id", member.queue_id),
        ("queue_id", member.former_queue_id),
    )
    keys = [mail_key(field, value) for field, value in named if value]
    return [*keys, retry_key(member)] if member.retry_key else keys


def mail_key(field: str, value: str) -> bytes:
    return digest(f"{field} {value}", KEY_BYTES)


def retry_key(member: Member) -> bytes:
    return member.retry_key[:KEY_BYTES]
