"""Why a mail is in its batch, worked out from what the window holds now."""

import time
from dataclasses import dataclass

from msgspec.structs import replace

from mailflock.fingerprint.fingerprint import Fingerprint
from mailflock.model.matching import Match, best_match
from mailflock.model.model import Model
from mailflock.operations.explaining.evidence import Evidence, evidence_for
from mailflock.operations.explaining.splits import split_of
from mailflock.pipeline.admission import matched
from mailflock.pipeline.context import Sight
from mailflock.pipeline.steps import place
from mailflock.window.batch import LoadedBatch
from mailflock.window.ids import public_id
from mailflock.window.index import Reach
from mailflock.window.member import Member
from mailflock.window.stream import Stream

# A mail's own batch takes most of its votes, so the runner-up is looked for all the way down.
_REACH = Reach(batches=12, least_share=0)


@dataclass(frozen=True, slots=True)
class Comparison:
    """A mail against the nearest exemplar of one batch."""

    batch_id: str
    batch_size: int
    batch_score: float
    """Against all its exemplars. Positive is enough to join."""
    mail_id: str
    subject: str
    sender: str
    score: float
    """Against this exemplar. The weights of the evidence add up to it."""
    evidence: list[Evidence]


@dataclass(frozen=True, slots=True)
class Explanation:
    summary: str
    batch: Comparison | None
    """None if its batch has no other mail to compare it with."""
    runner_up: Comparison | None
    """The nearest other batch, if any has an index key in common with the mail."""


def explain_unstored(sight: Sight, stream: Stream, model: Model) -> Explanation:
    """As if the mail came now."""
    sight, match = matched(sight, stream, model)
    return explain(place(sight.member, sight.near, match).member, stream, model)


def explain(member: Member, stream: Stream, model: Model) -> Explanation:
    near = stream.neighbourhood(replace(member, retry_key=b""), _REACH).candidates
    others = [each for each in near if each.batch.id != member.batch_id]
    stored = stream.batches([member.batch_id])
    own = [_without(each, member) for each in stored]
    batch, runner_up = (
        _compared(member.fingerprint, best_match(member.fingerprint, each, model), stream.name, model)
        for each in (own, others)
    )
    if split := split_of(member, stored[0], stream.window) if stored else None:
        source, when = public_id(stream.name, split.batch_id), time.strftime("%F %R", time.gmtime(split.time))
        return Explanation(f"An operator split it out of batch {source} on {when} UTC.", batch, runner_up)
    return Explanation(_summary(member, batch, runner_up), batch, runner_up)


def _without(loaded: LoadedBatch, member: Member) -> LoadedBatch:
    """Only earlier mails can have drawn it in, so later ones count only if nothing else is left."""
    has_earlier = any(each.arrival < member.arrival for each in loaded.exemplars + loaded.pinned)

    def is_left_out(other: Member) -> bool:
        return other.id == member.id or (has_earlier and other.arrival > member.arrival)

    exemplars = [each for each in loaded.exemplars if not is_left_out(each)]
    return LoadedBatch(loaded.batch, exemplars, loaded.pin and loaded.pin.without(is_left_out))


def _compared(mail: Fingerprint, match: Match | None, stream: str, model: Model) -> Comparison | None:
    if not match:
        return None
    exemplars = match.loaded.exemplars + match.loaded.pinned
    scores = model.scores(mail, [each.fingerprint for each in exemplars])
    nearest = exemplars[scores.argmax()]
    return Comparison(
        batch_id=public_id(stream, match.loaded.batch.id),
        batch_size=match.loaded.batch.size,
        batch_score=round(match.score, 2),
        mail_id=public_id(stream, nearest.id),
        subject=nearest.fingerprint.subject,
        sender=nearest.sender,
        score=round(float(scores.max()), 2),
        evidence=evidence_for(mail, nearest.fingerprint, model),
    )


def _summary(member: Member, batch: Comparison | None, runner_up: Comparison | None) -> str:
    if not batch:
        if not member.opened_batch:
            return "No other mail of its batch is left to compare it with."
        if not runner_up:
            return "It is alone: the index found no batch near enough to compare it with."
        if runner_up.batch_score > 0:
            return "It is alone, as no batch matched when it came. One that matches has come since."
        return f"It is alone: the nearest batch scores {runner_up.batch_score:+.2f}, which is not above 0."
    parts = [each.part for each in batch.evidence[:-1] if each.weight > 0][:3]
    named = ", ".join(part.lower() if part[1].islower() else part for part in parts)
    if batch.batch_score <= 0:
        return "It does not match its batch's exemplars. They have changed since, or an operator put it here."
    if member.opened_batch:
        return f"It was the first of its batch. What ties it most to the others: {named}."
    return f"It matches, with a batch score of {batch.batch_score:+.2f}. The strongest evidence: {named}."
