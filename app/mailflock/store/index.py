"""The index from keys to batches and mails, and how its look-ups vote for the few batches worth scoring."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import chain
from operator import attrgetter, itemgetter
from typing import NamedTuple

from xxhash import xxh3_64_digest

from mailflock.engine.ids import ID_BYTES, ids_in
from mailflock.engine.member import Member
from mailflock.kernel import native
from mailflock.reading.digests import digest
from mailflock.reading.fingerprint import Fingerprint, keys_in
from mailflock.reading.layout import KEY_BYTES, SPANS

BATCHES_PER_KEY = 4
# Only other pins can push a pin out from under a key.
PINS_PER_KEY = 16
# Mail to many recipients may arrive as many mails with one Message-ID.
MAILS_PER_KEY = 1000

CROWDED_BYTES = BATCHES_PER_KEY * ID_BYTES
"""A key with that many ids is crowded: unrelated mails share it."""
# A key with one batch gets a vote of 1, with two 1/4 each, with three 1/9. All crowded keys of a mail
# together count for less than any other key.
CROWDED_VOTE = 1 / 256

# Under a block's key, these stand in the place of batches. The first is followed by when it was last seen.
COMMON, STRUCK = b"\xffcomm", b"\xffstruck\xff"

pinned_key = b"p".__add__
"""Returns where pins are kept for a key, apart from the window's traffic. No other key is this long."""

_packed_keys = attrgetter("fingerprint.packed_keys", "packed_blocks")
_lasting_views = itemgetter(
    *map(SPANS.__getitem__, ("verbatim", "sender", "header_order", "header_shapes", "mime_tree"))
)


class Ballot(NamedTuple):
    """Some keys of one length, which vote for the batches under them."""

    keys: Sequence[bytes]
    most: int
    """How many batches it elects."""
    sender: bytes = b""
    """The tallies that those batches have for this sender are wanted too."""


CANDIDATES, PINNED_CANDIDATES = 8, 4
LEAST_SHARE = 1 / 16
"""A batch needs this share of the leader's votes."""


def keys_on(ballots: Iterable[Ballot]) -> Iterator[bytes]:
    return chain.from_iterable(map(itemgetter(0), ballots))


def elected(ballot: Ballot, postings: Mapping[bytes, bytes], least_share: float = LEAST_SHARE) -> list[bytes]:
    """Returns the batches to score. Equal votes keep the order of the keys, so no result depends on ids."""
    return native.best_voted(map(postings.__getitem__, ballot.keys), ballot.most, least_share)


def under_most(postings: Sequence[bytes]) -> list[bytes]:
    """Returns the batches under half of these keys. In a vote, pins of one template crowd each other out."""
    counts = Counter(ids_in(b"".join(postings)))
    return [each for each, count in counts.items() if 2 * count >= len(postings)]


def keys_of(members: Iterable[Member]) -> list[bytes]:
    """Returns the keys under which these exemplars list their batch: those of their views and blocks."""
    return keys_in(b"".join(chain.from_iterable(map(_packed_keys, members))))


def copy_key(fingerprint: Fingerprint) -> bytes:
    """Returns the key that leads an exact copy of any member to its batch, whose exemplars may have moved on.

    It is made of views that stay the same when a block becomes common.
    """
    return xxh3_64_digest(b"".join(_lasting_views(fingerprint.views)))[:KEY_BYTES]


def mail_keys(member: Member) -> list[bytes]:
    """Returns the keys under which a mail is found by the ids that an operator or a client has."""
    keys = [member.retry_key[:KEY_BYTES]] if member.retry_key else []
    names = (
        ("message_id", member.message_id),
        ("queue_id", member.queue_id),
        ("queue_id", member.former_queue_id),
    )
    for kind, name in names:
        if name:
            keys.append(mail_key(kind, name))
    return keys


def mail_key(kind: str, name: str) -> bytes:
    return digest(f"{kind} {name}", KEY_BYTES)
