"""What the store has near one mail: all that `decide` may know besides the mail itself."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from mailflock.engine.batch import LoadedBatch
from mailflock.engine.member import Member
from mailflock.engine.pin import Verdict
from mailflock.reading.reading import Sketch


class Nearby(NamedTuple):
    stream: str
    now: float
    """The time by the store's clock."""
    candidates: Sequence[LoadedBatch] = ()
    """The batches that the mail may join."""
    postings: Mapping[bytes, bytes] = {}
    """The ids that the index has under the mail's keys and blocks."""
    sketch: Sketch | None = None
    """The mail without the blocks that are common in this stream. None for a mail that is stored already."""
    judged: Sequence[LoadedBatch] = ()
    """The pinned batches whose mails had, as their own, a block that was left out of this one."""
    home: LoadedBatch | None = None
    """The batch that the mail is in whatever it scores, as when it is a retry."""
    earlier_try: Member | None = None
    """The same mail, if it was stored before."""
    account_verdict: Verdict | None = None
    copied: bytes = b""
    """The id of the batch that has a mail with the same `index.copy_key`."""
