"""What the window keeps of one batch, and how a new member changes that."""

import math
import os
from collections import Counter
from collections.abc import Iterable, Mapping
from operator import attrgetter
from typing import NamedTuple

import msgspec
from msgspec.structs import replace

from mailflock.engine.distinct import Recent, Sample, distinct, hashed, noted, sampled
from mailflock.engine.evidence import NO_EVIDENCE, Evidence, ReportKind
from mailflock.engine.ids import ID_BYTES
from mailflock.engine.member import HOLDING_BACK, Action, Member, mailbox_of
from mailflock.engine.pin import Pin, Verdict
from mailflock.settings.policy import COUNTED_MAILBOXES, COUNTED_MINUTES

# Early exemplars keep a batch from drifting; recent ones follow a template as its sender changes it.
EARLY_EXEMPLARS = 2
# With ten, a batch of reworded spam forgets its rarer wordings, which then open a second batch.
MAX_EXEMPLARS = 20
_WITNESSES = 8
_RATE_MINUTES = 10
_FADE = math.exp(-1 / _RATE_MINUTES)

id_in, fingerprint_in, subject_in = map(attrgetter, ("id", "fingerprint", "fingerprint.subject"))

Spans = tuple[tuple[float, int], ...]
"""For alerts: the recipients of one account or client, in spans that start at these times."""


FLAGGED, FAMILIAR = 1, 2


class Witness(NamedTuple):
    """A mail that a user has reported, or that the filter or a trap has found to be spam."""

    mail_id: bytes
    kind: ReportKind


class Join(NamedTuple):
    """As much of a mail as its batch counts. Addresses are hashes, and 0 stands for none."""

    time: float
    sender: int
    client: int
    recipients: int
    finding: int
    """It is `FLAGGED`, `FAMILIAR` or 0."""
    is_trapped: bool
    flagged_mailbox: int
    """Its first recipient, if it counts as flagged and went to no trap."""


def join_of(member: Member) -> Join:
    sender, client, recipients = member.sender or member.mail_from, member.client_address, member.recipients
    is_flagged, is_trapped = (
        member.is_flagged and not member.is_weak,
        member.is_trapped and not member.is_weak,
    )
    return Join(
        member.time,
        hashed(sender) if sender else 0,
        hashed(client) if client else 0,
        len(recipients),
        FLAGGED if is_flagged else FAMILIAR * (member.standing.is_familiar and not is_trapped),
        is_trapped,
        hashed(mailbox_of(recipients[0])) if is_flagged and recipients and not is_trapped else 0,
    )


class Merging(NamedTuple):
    into: bytes
    correction: bytes


class Batch(msgspec.Struct, array_like=True, frozen=True, gc=False, omit_defaults=True):
    """A batch's counts. It is stored as an array, so a new field goes at the end and needs a default."""

    id: bytes
    revision: int = 0
    """It goes up with each commit, and is 0 for a batch that is not stored."""
    exemplars: tuple[bytes, ...] = ()
    size: int = 0
    in_window: int = 0
    recipients: int = 0
    first_time: float = math.inf
    last_time: float = 0.0
    minutes: dict[int, int] = {}
    """Its mails by minute since 1970, for the latest minutes in which it had any."""
    sender_sample: Sample = ()
    client_sample: Sample = ()
    recent_senders: Recent = {}
    recent_clients: Recent = {}
    pinned: bool = False
    """It has a `Pin`, and stays when its last mail goes."""
    excerpted: tuple[bytes, ...] = ()
    """The members of which an excerpt is kept."""
    link_domains: tuple[str, ...] = ()
    tallies: dict[int, Spans] = {}
    """By the hash of a sender, where its tally starts from. That of the first mail needs no other record."""
    merging: Merging | None = None
    """It has been merged into another batch, and is left only to hand over the rest of its mails."""
    evidence: Evidence = NO_EVIDENCE
    is_overruled: bool = False
    """A person has lifted a rule's verdict. The evidence is still there, and must not bring it back."""
    edits: int = 0
    """How often it was given another pin: by a verdict, a correction, or their end."""
    subjects: dict[str, int] = {}
    """The commonest among its mails in the window, as `distinct.frequent` counts them."""
    flagged_mailboxes: Sample = ()
    witnesses: dict[int, Witness] = {}
    """The latest mails with evidence that no verdict has taken in, by the hash of a reporter or mailbox."""

    def witnessing(self, who: int, witness: Witness) -> "Batch":
        """Returns the batch with one more witness. The oldest of the same kind makes room."""
        others = {key: each for key, each in self.witnesses.items() if key != who}
        for key in [key for key, each in others.items() if each.kind == witness.kind][: 1 - _WITNESSES]:
            del others[key]
        return replace(self, witnesses=others | {who: witness})

    def joined_by(self, joins: Iterable[Join]) -> "Batch":
        """Returns the batch with more mails counted."""
        batch = self
        for time, sender, client, recipients, finding, is_trapped, mailbox in joins:
            minute = int(time // 60)
            minutes = {**batch.minutes, minute: batch.minutes.get(minute, 0) + 1}
            batch = replace(
                batch,
                size=batch.size + 1,
                in_window=batch.in_window + 1,
                recipients=batch.recipients + recipients,
                first_time=min(batch.first_time, time),
                last_time=max(batch.last_time, time),
                minutes=_latest(minutes) if len(minutes) > COUNTED_MINUTES + 1 else minutes,
            )
            if sender:
                sample = sampled(batch.sender_sample, [sender])
                recent = noted(batch.recent_senders, {sender: minute})
                batch = replace(batch, sender_sample=sample, recent_senders=recent)
            if client:
                sample = sampled(batch.client_sample, [client])
                recent = noted(batch.recent_clients, {client: minute})
                batch = replace(batch, client_sample=sample, recent_clients=recent)
            if finding or is_trapped:
                found = Evidence(int(finding == FLAGGED), int(is_trapped), familiar=int(finding == FAMILIAR))
                evidence = batch.evidence.plus(found)
                mailboxes = sampled(batch.flagged_mailboxes, filter(None, [mailbox]))[:COUNTED_MAILBOXES]
                batch = replace(batch, evidence=evidence, flagged_mailboxes=mailboxes)
        return batch

    def counting(self, other: "Batch") -> "Batch":
        """Returns the batch with the history of another added to its own."""
        return replace(
            self,
            size=self.size + other.size,
            recipients=self.recipients + other.recipients,
            first_time=min(self.first_time, other.first_time),
            last_time=max(self.last_time, other.last_time),
            minutes=_latest(Counter(self.minutes) + Counter(other.minutes)),
            sender_sample=sampled(self.sender_sample, other.sender_sample),
            client_sample=sampled(self.client_sample, other.client_sample),
            recent_senders=noted(self.recent_senders, other.recent_senders),
            recent_clients=noted(self.recent_clients, other.recent_clients),
            evidence=self.evidence.plus(other.evidence),
            flagged_mailboxes=sampled(self.flagged_mailboxes, other.flagged_mailboxes)[:COUNTED_MAILBOXES],
            is_overruled=self.is_overruled or other.is_overruled,
            witnesses=dict(list((other.witnesses | self.witnesses).items())[-2 * _WITNESSES :]),
        )

    def without_history(self) -> "Batch":
        """Returns the batch with its mails and its place in the store, but with nothing counted."""
        kept = ("id", "revision", "exemplars", "in_window", "excerpted", "merging", "edits", "subjects")
        return Batch(**{name: getattr(self, name) for name in kept})

    def set_back_to(self, now: float) -> "Batch":
        """Returns the batch as if the mail that a fast clock put in the future had come now."""
        minute, minutes = int(now // 60), Counter[int]()
        for at, count in self.minutes.items():
            minutes[min(at, minute)] += count
        return replace(
            self,
            first_time=min(self.first_time, now),
            last_time=now,
            minutes=dict(minutes),
            recent_senders={each: min(at, minute) for each, at in self.recent_senders.items()},
            recent_clients={each: min(at, minute) for each, at in self.recent_clients.items()},
        )

    @property
    def state(self) -> str:
        """Returns what a change can name, so that it is made only if nobody else has made one since."""
        return f"{self.id.hex()}.{self.edits}"

    @property
    def senders(self) -> int:
        return min(self.size, distinct(self.sender_sample))

    @property
    def client_addresses(self) -> int:
        return min(self.size, distinct(self.client_sample))

    def last_hour(self, now: float) -> int:
        return self.gained_since(now - (COUNTED_MINUTES - 1) * 60)

    def gained_since(self, time: float) -> int:
        """Returns how many mails it has had since the start of that minute."""
        return sum([count for minute, count in self.minutes.items() if minute >= time // 60])

    def rate(self, now: float) -> float:
        """Returns its mails a minute, as a moving average in which a weight falls to 1/e in ten minutes."""
        return math.exp(self.growth - max(now, self.last_time) // 60 / _RATE_MINUTES) * (1 - _FADE)

    @property
    def growth(self) -> float:
        """Returns a figure that orders batches as `rate` does, yet changes only when a mail joins."""
        last, faded = self.last_time // 60, 0.0
        for minute, count in self.minutes.items():
            faded += count * _FADE ** (last - minute)
        return last / _RATE_MINUTES + math.log(faded) if faded else -math.inf


def _latest(minutes: dict[int, int]) -> dict[int, int]:
    """Keeps an hour's worth of minutes by their number, so that one wrong time cannot push out the rest."""
    return dict(sorted(minutes.items())[-COUNTED_MINUTES - 1 :])


class LoadedBatch(NamedTuple):
    """A batch with its exemplars and its pin, as they were read in one step."""

    batch: Batch
    exemplars: list[Member]
    pin: Pin | None = None
    now: float = 0.0
    """When it was read, by the store's clock."""
    claim: int = 0
    """The rank of a writer that waits for its turn at the batch, if one does."""
    witnessed: Mapping[bytes, Member] = {}
    """The mails that its witnesses name, by id. They are read only when a decision may need them."""

    def witnessed_as(self, kind: ReportKind) -> list[Member]:
        ids = {each.mail_id: None for each in self.batch.witnesses.values() if each.kind == kind}
        return [self.witnessed[each] for each in ids if each in self.witnessed]

    @property
    def subject(self) -> str:
        """Returns the batch's name. Its exemplars favour the mails that differ, so they come second."""
        subjects = self.batch.subjects
        if max(subjects.values(), default=0) < 2:
            subjects = Counter(map(subject_in, self.exemplars or self.pinned))
        return max(subjects, key=subjects.__getitem__, default="")

    @property
    def pinned(self) -> list[Member]:
        return self.pin.members if self.pin else []

    @property
    def ids(self) -> list[bytes]:
        """Returns its id, and then those of the batches merged into it, under which their records stay."""
        return [self.batch.id, *(self.pin.merged if self.pin else ())]

    @property
    def verdict(self) -> Verdict | None:
        """Returns the verdict that is in force."""
        verdict = self.pin.verdict if self.pin else None
        return verdict if verdict and verdict.stands_at(self.now) else None

    @property
    def holds_back(self) -> Action | None:
        """Returns the action of its verdict, if that stops mail."""
        verdict = self.verdict
        return verdict.action if verdict and verdict.action in HOLDING_BACK else None

    def with_counts(self, **counts: object) -> "LoadedBatch":
        return self._replace(batch=replace(self.batch, **counts))

    def with_exemplars(self, exemplars: list[Member]) -> "LoadedBatch":
        """Returns the batch with these exemplars, or with the first and the latest if they are too many."""
        if len(exemplars) > MAX_EXEMPLARS:
            exemplars = exemplars[:EARLY_EXEMPLARS] + exemplars[EARLY_EXEMPLARS - MAX_EXEMPLARS :]
        batch = replace(self.batch, exemplars=tuple(map(id_in, exemplars)))
        return self._replace(batch=batch, exemplars=exemplars)

    def with_pin(self, pin: Pin | None) -> "LoadedBatch":
        """Returns the batch after an edit that leaves it this pin. One that says nothing is dropped."""
        pin = pin if pin and (pin.verdict or pin.corrected or pin.lingers) else None
        frozen = set(map(id_in, pin.members if pin and pin.verdict else ()))
        others = {
            who: each
            for who, each in self.batch.witnesses.items()
            if each.mail_id not in frozen or each.kind == "ham"
        }
        return self._replace(pin=pin).with_counts(
            pinned=bool(pin), edits=self.batch.edits + 1, witnesses=others
        )


def empty_batch(now: float, batch_id: bytes = b"") -> LoadedBatch:
    return LoadedBatch(Batch(batch_id or os.urandom(ID_BYTES)), [], None, now)
