"""What the window keeps of one batch, and how a new member changes that."""

import math
import os
import time
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import msgspec
from msgspec.structs import replace

from mailflock.store.items import ID_BYTES
from mailflock.window import distinct
from mailflock.window.backlog import Join, Rank, claim_on
from mailflock.window.evidence import NO_EVIDENCE, Evidence
from mailflock.window.member import HOLDING_BACK, Action, Member
from mailflock.window.pin import Pin, Verdict

# Early exemplars keep a batch from drifting; recent ones follow a template as its sender changes it.
EARLY_EXEMPLARS = 2
# With ten, a batch of reworded spam forgets its rarer wordings, which then open a second batch.
MAX_EXEMPLARS = 20
COUNTED_MINUTES = 60
COUNTED_MAILBOXES = 20
_RATE_MINUTES = 10
_FADE = math.exp(-1 / _RATE_MINUTES)

Spans = tuple[tuple[float, int], ...]
"""For alerts: the recipients of one account or client, in spans that start at these times."""


class Merging(NamedTuple):
    into: bytes
    correction: bytes


class Batch(msgspec.Struct, array_like=True, frozen=True, gc=False, omit_defaults=True):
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
    sender_sample: distinct.Sample = ()
    client_sample: distinct.Sample = ()
    recent_senders: distinct.Recent = {}
    recent_clients: distinct.Recent = {}
    pinned: bool = False
    """Then it has a `Pin`, and stays when its last mail goes."""
    excerpted: tuple[bytes, ...] = ()
    """The members of which an excerpt is kept."""
    link_domains: tuple[str, ...] = ()
    tallies: dict[int, Spans] = {}
    """By the hash of a sender, where its tally starts from. That of the first mail needs no other record."""
    merging: Merging | None = None
    """While its mails are being moved to another batch, which takes the new ones."""
    evidence: Evidence = NO_EVIDENCE
    is_overruled: bool = False
    """A person has lifted a rule's verdict. The evidence is still there, and must not bring it back."""
    edits: int = 0
    """How often it was given another pin: by a verdict, a correction, or their end."""
    subjects: dict[str, int] = {}
    """The commonest among its mails in the window, as `distinct.frequent` counts them."""
    flagged_mailboxes: distinct.Sample = ()

    def joined_by(self, joins: Sequence[Join]) -> "Batch":
        """With one or more mails counted."""
        times, senders, clients, recipients, flagged, trapped, mailboxes = zip(*joins, strict=True)
        last_time, minutes, counts = (
            max(self.last_time, *times),
            [int(at // 60) for at in times],
            {**self.minutes},
        )
        for minute in minutes:
            counts[minute] = counts.get(minute, 0) + 1
        return replace(
            self,
            size=self.size + len(joins),
            in_window=self.in_window + len(joins),
            recipients=self.recipients + sum(recipients),
            first_time=min(self.first_time, *times),
            last_time=last_time,
            minutes=_last_hour(counts, last_time),
            sender_sample=distinct.sampled(self.sender_sample, senders),
            client_sample=distinct.sampled(self.client_sample, clients),
            recent_senders=distinct.noted(self.recent_senders, zip(senders, minutes, strict=True)),
            recent_clients=distinct.noted(self.recent_clients, zip(clients, minutes, strict=True)),
            evidence=self.evidence.plus(Evidence(sum(flagged), sum(trapped))),
            flagged_mailboxes=distinct.sampled(self.flagged_mailboxes, mailboxes)[:COUNTED_MAILBOXES],
        )

    def counting(self, other: "Batch") -> "Batch":
        """With the history of another batch added to its own."""
        last_time = max(self.last_time, other.last_time)
        return replace(
            self,
            size=self.size + other.size,
            recipients=self.recipients + other.recipients,
            first_time=min(self.first_time, other.first_time),
            last_time=last_time,
            minutes=_last_hour(Counter(self.minutes) + Counter(other.minutes), last_time),
            sender_sample=distinct.sampled(self.sender_sample, other.sender_sample),
            client_sample=distinct.sampled(self.client_sample, other.client_sample),
            recent_senders=distinct.noted(self.recent_senders, other.recent_senders.items()),
            recent_clients=distinct.noted(self.recent_clients, other.recent_clients.items()),
            evidence=self.evidence.plus(other.evidence),
            flagged_mailboxes=distinct.sampled(self.flagged_mailboxes, other.flagged_mailboxes)[
                :COUNTED_MAILBOXES
            ],
            is_overruled=self.is_overruled or other.is_overruled,
        )

    @property
    def state(self) -> str:
        """What a change can name, to be made only if nobody else has made one since."""
        return f"{self.id.hex()}.{self.edits}"

    @property
    def senders(self) -> int:
        return min(self.size, distinct.distinct(self.sender_sample))

    @property
    def client_addresses(self) -> int:
        return min(self.size, distinct.distinct(self.client_sample))

    def last_hour(self, now: float) -> int:
        return self.gained_since(now - (COUNTED_MINUTES - 1) * 60)

    def gained_since(self, time: float) -> int:
        """From the start of that minute."""
        return sum(count for minute, count in self.minutes.items() if minute >= time // 60)

    def rate(self, now: float) -> float:
        """Mails a minute, as a moving average in which a mail's weight falls to 1/e in ten minutes."""
        return math.exp(self.growth - max(now, self.last_time) // 60 / _RATE_MINUTES) * (1 - _FADE)

    @property
    def growth(self) -> float:
        """Orders batches as `rate` does at any time, yet changes only when a mail joins."""
        last = self.last_time // 60
        faded = sum(count * _FADE ** (last - minute) for minute, count in self.minutes.items())
        return last / _RATE_MINUTES + math.log(faded) if faded else -math.inf


def trimmed(exemplars: tuple[bytes, ...]) -> tuple[bytes, ...]:
    if len(exemplars) <= MAX_EXEMPLARS:
        return exemplars
    return exemplars[:EARLY_EXEMPLARS] + exemplars[EARLY_EXEMPLARS - MAX_EXEMPLARS :]


def _last_hour(minutes: dict[int, int], last_time: float) -> dict[int, int]:
    return {at: count for at, count in minutes.items() if at >= last_time // 60 - COUNTED_MINUTES}


class LoadedBatch(NamedTuple):
    """A batch with its exemplars, read in one step."""

    batch: Batch
    exemplars: list[Member]
    pin: Pin | None = None
    backlog: bytes = b""
    """The mails in it are counted in `batch`."""
    stored: Batch | None = None
    """Without them, if there is a backlog."""

    @property
    def claim(self) -> Rank:
        return claim_on(self.backlog) if self.backlog else Rank.MAIL

    @property
    def subject(self) -> str:
        """The batch's name. Its exemplars favour the mails that differ, so they come second."""
        subjects = self.batch.subjects
        if max(subjects.values(), default=0) < 2:
            subjects = Counter(each.fingerprint.subject for each in self.exemplars or self.pinned)
        return max(subjects, key=subjects.__getitem__, default="")

    @property
    def pinned(self) -> list[Member]:
        return self.pin.members if self.pin else []

    @property
    def verdict(self) -> Verdict | None:
        """The one in force."""
        return self.pin.verdict_at(time.time()) if self.pin else None

    @property
    def holds_back(self) -> Action | None:
        """The verdict that stops its mail, if it has one."""
        verdict = self.verdict
        return verdict.action if verdict and verdict.action in HOLDING_BACK else None


def empty_batch(batch_id: bytes = b"") -> LoadedBatch:
    return LoadedBatch(Batch(batch_id or os.urandom(ID_BYTES)), [])
