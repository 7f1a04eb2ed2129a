"""What a verdict would reach, judged by the batch's latest members."""

import time
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

from mailflock.engine.matching import Match, best_match, has_own_content
from mailflock.engine.model import Model
from mailflock.operations.doubts import doubts_about
from mailflock.policy.facts import Facts
from mailflock.policy.ruling import WEAK_VERDICT, by_verdict
from mailflock.window import index
from mailflock.window.batch import LoadedBatch
from mailflock.window.edits.pins import pin_for
from mailflock.window.member import Member, Ruling
from mailflock.window.pin import Verdict
from mailflock.window.queries import list_members
from mailflock.window.stream import Stream

CHECKED = 200
_LISTED = 10
_ELSEWHERE = Ruling("tag", "elsewhere")


@dataclass(frozen=True, slots=True)
class Reach:
    checked: int
    """The latest members, at most 200. Each is taken as if it came now."""
    reached: int
    weak: int
    """Would only be tagged: their score is under `margin`, or they do not say what the batch's mails say."""
    exempt: int
    recipients: int
    """Of those reached."""
    senders: dict[str, int]
    """The most common among those reached."""
    subjects: dict[str, int]
    elsewhere: int
    """Would join a batch that an operator has set apart from this one."""
    warnings: list[str]


def reach_of(verdict: Verdict, loaded: LoadedBatch, stream: Stream, model: Model, margin: float) -> Reach:
    members = list_members(stream.window, loaded, CHECKED, None, descending=True).items
    judged = LoadedBatch(loaded.batch, [], pin_for(loaded, verdict))
    rulings = rulings_on(members, judged, rivals_of(judged, stream), model, margin)
    reached = [each for each, ruling in zip(members, rulings, strict=True) if ruling.reason == "verdict"]
    weak, elsewhere = rulings.count(WEAK_VERDICT), rulings.count(_ELSEWHERE)
    return Reach(
        checked=len(members),
        reached=len(reached),
        weak=weak,
        exempt=len(members) - len(reached) - weak - elsewhere,
        recipients=sum(len(each.recipients) for each in reached),
        senders=dict(Counter(each.sender for each in reached).most_common(_LISTED)),
        subjects=dict(Counter(each.fingerprint.subject for each in reached).most_common(_LISTED)),
        elsewhere=elsewhere,
        warnings=doubts_about(members),
    )


def rivals_of(loaded: LoadedBatch, stream: Stream) -> list[LoadedBatch]:
    """The other pinned batches that its mails would be compared with."""
    found = stream.window.look_up(list(map(index.pinned, index.keys_of(loaded.pinned))))
    ids = index.best_voted(found.values(), index.Reach(index.PINS_PER_KEY, least_share=0))
    return stream.batches([each for each in ids if each != loaded.batch.id])


def rulings_on(
    members: Sequence[Member], loaded: LoadedBatch, rivals: list[LoadedBatch], model: Model, margin: float
) -> list[Ruling]:
    """What the batch's verdict would do with the next mail like each."""
    verdict, rulings = loaded.verdict, []
    for member in members:
        match = next_match(member, [loaded, *rivals], model)
        if not verdict or not match or (match.loaded.batch.id != loaded.batch.id and match.score > 0):
            rulings.append(_ELSEWHERE)
        else:
            is_own = partial(has_own_content, member.fingerprint, match, model)
            facts = Facts("", time.time(), member, loaded.batch, verdict, match.pinned_score, is_own)
            rulings.append(by_verdict(verdict, facts, margin))
    return rulings


def next_match(member: Member, batches: list[LoadedBatch], model: Model) -> Match | None:
    """Against itself a mail would always match, which the next copy will not. So its score leaves it out."""
    match = best_match(member.fingerprint, batches, model)
    rest = match and match.loaded.pin and match.loaded.pin.without(lambda each: each.id == member.id)
    if not match or not rest or not rest.groups:
        return match
    return best_match(member.fingerprint, [LoadedBatch(match.loaded.batch, [], rest)], model)
