"""What a verdict would reach, judged by the batch's latest members."""

from collections import Counter
from dataclasses import dataclass

from mailflock.model.matching import best_match
from mailflock.model.model import Model
from mailflock.operations.verdicts import pin_for
from mailflock.policy.ruling import WEAK_VERDICT, by_verdict
from mailflock.window.batch import LoadedBatch
from mailflock.window.member import Member
from mailflock.window.pin import Pin, Verdict
from mailflock.window.queries import list_members
from mailflock.window.stream import Stream

_CHECKED = 200
_LISTED = 10


@dataclass(frozen=True, slots=True)
class Reach:
    checked: int
    """The latest members, at most 200. Each is taken as if it came now."""
    reached: int
    weak: int
    """Would only be tagged, as they match the frozen exemplars by less than `margin`."""
    exempt: int
    recipients: int
    """Of those reached."""
    senders: dict[str, int]
    """The most common among those reached."""
    subjects: dict[str, int]


def reach_of(verdict: Verdict, loaded: LoadedBatch, stream: Stream, model: Model, margin: float) -> Reach:
    pin = pin_for(loaded, verdict)
    members = list_members(stream.window, loaded, _CHECKED, None, descending=True).items
    rulings = [by_verdict(verdict, each, _score(each, loaded, pin, model), margin) for each in members]
    reached = [each for each, ruling in zip(members, rulings, strict=True) if ruling.reason == "verdict"]
    weak = rulings.count(WEAK_VERDICT)
    return Reach(
        checked=len(members),
        reached=len(reached),
        weak=weak,
        exempt=len(members) - len(reached) - weak,
        recipients=sum(len(each.recipients) for each in reached),
        senders=dict(Counter(each.sender for each in reached).most_common(_LISTED)),
        subjects=dict(Counter(each.fingerprint.subject for each in reached).most_common(_LISTED)),
    )


def _score(member: Member, loaded: LoadedBatch, pin: Pin, model: Model) -> float | None:
    # Against itself a mail would always match, which the next copy will not.
    others = pin.without(lambda each: each.id == member.id)
    match = best_match(
        member.fingerprint, [LoadedBatch(loaded.batch, [], others if others.groups else pin)], model
    )
    return match.pinned_score if match else None
