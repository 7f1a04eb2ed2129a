"""What a verdict would reach, judged by the batch's latest members."""

from collections import Counter
from dataclasses import dataclass
from typing import NamedTuple, Self

from msgspec.structs import replace

from mailflock.engine.batch import LoadedBatch, id_in
from mailflock.engine.decide import Policy, decide
from mailflock.engine.member import Member
from mailflock.engine.model import Model
from mailflock.engine.nearby import Nearby
from mailflock.engine.pin import Verdict
from mailflock.features.corrections.merging import finish_merges
from mailflock.features.senders.known import as_of_now
from mailflock.features.verdicts.doubts import doubts_about
from mailflock.features.verdicts.terms import Terms, terms_of
from mailflock.features.verdicts.verdicts import pin_for
from mailflock.reading.layout import SPANS
from mailflock.store import index
from mailflock.store.queries import list_members
from mailflock.store.stream import Stream
from mailflock.store.transaction import Transaction

CHECKED = 200
_LISTED = 10


@dataclass(frozen=True, slots=True)
class Reach:
    checked: int
    """The latest 200 mails at most are checked, each as if it came now."""
    reached: int
    weak: int
    """These would only be tagged: their score is under `margin`, or they lack what `terms` asks for."""
    exempt: int
    recipients: int
    """It counts the recipients of the mails that are reached."""
    senders: dict[str, int]
    """These are the commonest among the mails that are reached."""
    subjects: dict[str, int]
    elsewhere: int
    """These would join a batch that an operator has set apart from this one."""
    warnings: list[str]
    terms: Terms


def reach_of(verdict: Verdict, loaded: LoadedBatch, stream: Stream, model: Model, margin: float) -> Reach:
    finish_merges(stream)
    members = list_members(stream, loaded, CHECKED, descending=True).items
    rehearsal = Rehearsal.under(verdict, loaded, stream, model, margin)
    decided = [rehearsal.next_like(each) for each in members]
    here = [each for each in decided if each.opened_batch or each.batch_id == loaded.batch.id]
    reached = [each for each in here if each.reason == "verdict"]
    exempt = sum(each.reason.startswith("exempt:") for each in here)
    return Reach(
        checked=len(members),
        reached=len(reached),
        weak=len(here) - len(reached) - exempt,
        exempt=exempt,
        recipients=sum(len(each.recipients) for each in reached),
        senders=dict(Counter(each.sender for each in reached).most_common(_LISTED)),
        subjects=dict(Counter(each.fingerprint.subject for each in reached).most_common(_LISTED)),
        elsewhere=len(members) - len(here),
        warnings=doubts_about(members),
        terms=terms_of(rehearsal.nearby.candidates[0], here),
    )


def standing_terms(loaded: LoadedBatch, stream: Stream) -> Terms:
    """Returns what the batch's verdict asks for, and which of its latest mails were spared."""
    return terms_of(loaded, list_members(stream, loaded, CHECKED, descending=True).items)


class Rehearsal(NamedTuple):
    """Decides stored mails again, as if each came now and only a few pinned batches were there."""

    nearby: Nearby
    model: Model
    policy: Policy
    tx: Transaction
    """It only reads."""

    @classmethod
    def of(
        cls, loaded: LoadedBatch, stream: Stream, model: Model, margin: float, *others: LoadedBatch
    ) -> Self:
        """Returns a rehearsal with the batch's frozen mails, and the pinned batches that compete for them."""
        keys = [index.pinned_key(key) for each in loaded.pinned for key in each.fingerprint.keys]
        found = stream.look_up(keys)
        ids = index.elected(index.Ballot(list(found), index.PINS_PER_KEY), found, least_share=0)
        rivals = stream.batches([each for each in ids if each != loaded.batch.id])
        nearby = Nearby(stream.name, loaded.now, [loaded._replace(exemplars=[]), *others, *rivals])
        return cls(nearby, model, Policy(margin), Transaction(stream))

    @classmethod
    def under(
        cls, verdict: Verdict, loaded: LoadedBatch, stream: Stream, model: Model, margin: float
    ) -> Self:
        """Returns a rehearsal in which the batch has been given this verdict."""
        return cls.of(loaded.with_pin(pin_for(Transaction(stream), loaded, verdict)), stream, model, margin)

    def next_like(self, member: Member) -> Member:
        """Returns the next mail like this one, as it would be decided.

        A frozen mail vouches for its next copy, but that copy will not be the very same mail.
        """
        member = as_of_now(self.tx, member)
        decision = decide(member, self.nearby, self.model, self.policy)
        joined = decision.before
        if joined.pin and len(joined.pinned) > 1 and member.id in map(id_in, joined.pinned):
            groups = tuple(
                tuple(_not_verbatim(each) if each.id == member.id else each for each in group)
                for group in joined.pin.groups
            )
            alone = joined._replace(exemplars=[], pin=replace(joined.pin, groups=groups))
            decision = decide(member, self.nearby._replace(candidates=[alone]), self.model, self.policy)
        return decision.member

    def is_reached(self, member: Member) -> bool:
        """Says whether the first batch's verdict would decide the next mail like this one."""
        decided = self.next_like(member)
        return decided.reason == "verdict" and decided.batch_id == self.nearby.candidates[0].batch.id


def _not_verbatim(member: Member) -> Member:
    """Returns the mail without the checksum by which an exact copy of it is known."""
    views, span = member.fingerprint.views, SPANS["verbatim"]
    views = views[: span.start] + bytes(span.stop - span.start) + views[span.stop :]
    return replace(member, fingerprint=member.fingerprint._replace(views=views))
