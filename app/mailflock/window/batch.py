"""What the window keeps of one batch, and how a new member changes that."""

import bisect
import math
from typing import NamedTuple

import msgspec

from mailflock.window.member import Member, digest

# Early exemplars keep a batch from drifting; recent ones follow a template as its sender changes it.
EARLY_EXEMPLARS = 2
# With ten, a batch of reworded spam forgets its rarer wordings, which then open a second batch.
MAX_EXEMPLARS = 20
# Distinct counts are exact below this, and within about 6% from there on.
DISTINCT_SAMPLE = 256
COUNTED_MINUTES = 60
# Rules can ask for up to this many distinct senders or clients within a time.
RECENT_KEPT = 100
_RATE_MINUTES = 10
_FADE = math.exp(-1 / _RATE_MINUTES)


class Batch(msgspec.Struct, array_like=True, frozen=True, gc=False):
    """Stored as a MessagePack array, so new fields go at the end and need a default."""

    id: bytes
    revision: int = 0
    """Goes up with each commit; 0 for a batch that is not stored."""
    exemplars: tuple[bytes, ...] = ()
    size: int = 0
    in_window: int = 0
    recipients: int = 0
    first_time: float = math.inf
    last_time: float = 0.0
    minutes: dict[int, int] = {}
    """Mails by minute since 1970, for the hour up to the last one."""
    sender_sample: tuple[int, ...] = ()
    client_sample: tuple[int, ...] = ()

    def joined_by(self, member: Member, *, as_exemplar: bool) -> "Batch":
        exemplars = (*self.exemplars, member.id) if as_exemplar else self.exemplars
        if len(exemplars) > MAX_EXEMPLARS:
            exemplars = exemplars[:EARLY_EXEMPLARS] + exemplars[EARLY_EXEMPLARS - MAX_EXEMPLARS :]
        last_time, minute = max(self.last_time, member.time), int(member.time // 60)
        minutes = self.minutes | {minute: self.minutes.get(minute, 0) + 1}
        return Batch(
            id=self.id,
            revision=self.revision + 1,
            exemplars=exemplars,
            size=self.size + 1,
            in_window=self.in_window + 1,
            recipients=self.recipients + len(member.recipients),
            first_time=min(self.first_time, member.time),
            last_time=last_time,
            minutes={at: n for at, n in minutes.items() if at > last_time // 60 - COUNTED_MINUTES},
            sender_sample=_sampled(self.sender_sample, member.sender or member.mail_from),
            client_sample=_sampled(self.client_sample, member.client_address),
        )

    @property
    def senders(self) -> int:
        return min(self.size, _distinct(self.sender_sample))

    @property
    def client_addresses(self) -> int:
        return min(self.size, _distinct(self.client_sample))

    def last_hour(self, now: float) -> int:
        return sum(count for minute, count in self.minutes.items() if minute > now // 60 - COUNTED_MINUTES)

    def rate(self, now: float) -> float:
        """Mails a minute, as a moving average in which a mail's weight falls to 1/e in ten minutes."""
        return math.exp(self.growth - max(now, self.last_time) // 60 / _RATE_MINUTES) * (1 - _FADE)

    @property
    def growth(self) -> float:
        """Orders batches as `rate` does at any time, yet changes only when a mail joins."""
        last = self.last_time // 60
        faded = sum(count * _FADE ** (last - minute) for minute, count in self.minutes.items())
        return last / _RATE_MINUTES + math.log(faded)


def _sampled(sample: tuple[int, ...], value: str) -> tuple[int, ...]:
    """Keeps the least hashes of the values seen: a k-minimum-values sketch."""
    if not value:
        return sample
    hashed = int.from_bytes(digest(value, 4))
    at = bisect.bisect_left(sample, hashed)
    if at == DISTINCT_SAMPLE or sample[at : at + 1] == (hashed,):
        return sample
    return (*sample[:at], hashed, *sample[at : DISTINCT_SAMPLE - 1])


def _distinct(sample: tuple[int, ...]) -> int:
    if len(sample) < DISTINCT_SAMPLE:
        return len(sample)
    return max(DISTINCT_SAMPLE, round((DISTINCT_SAMPLE - 1) * 2**32 / sample[-1]))


class LoadedBatch(NamedTuple):
    """A batch with its exemplars, read in one step."""

    batch: Batch
    exemplars: list[Member]


pack_batch = msgspec.msgpack.Encoder().encode
unpack_batch = msgspec.msgpack.Decoder(Batch).decode
