"""Why a mail is in its batch: what happened when it came, and how it compares now."""

import time
from dataclasses import dataclass

from msgspec.structs import replace

from mailflock.engine.matching import Match, best_match
from mailflock.engine.model import Model
from mailflock.operations.explaining.evidence import Evidence, evidence_for
from mailflock.operations.explaining.splits import split_of
from mailflock.pipeline.admission import matched
from mailflock.pipeline.context import Sight
from mailflock.pipeline.steps import place
from mailflock.policy.reasons import in_words
from mailflock.reading.fingerprint import Fingerprint
from mailflock.window.batch import LoadedBatch
from mailflock.window.ids import public_id
from mailflock.window.index import Reach
from mailflock.window.member import Member
from mailflock.window.stream import Stream

# A mail's own batch takes most of its votes, so the runner-up is looked for all the way down.
_REACH = Reach(batches=12, least_share=0)


@dataclass(frozen=True, slots=True)
class Comparison:
    """A mail against one mail of a batch, as the model scores them now."""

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
    batch_subject: str


@dataclass(frozen=True, slots=True)
class Explanation:
    summary: str
    batch: Comparison | None
    """None if its batch has no other mail to compare it with."""
    runner_up: Comparison | None
    """The nearest other batch, if any has an index key in common with the mail."""
    arrival_score: float | None
    """What it really got, against the nearest batch. None if none was near."""
    matched_mail_id: str | None
    """The mail that it was most like when it joined. `batch` shows that one, while it is known."""
    why_action: str


def explain_unstored(sight: Sight, stream: Stream, model: Model) -> Explanation:
    """As if the mail came now."""
    sight, match = matched(sight, stream, model)
    return explain(place(sight.member, sight.near, match).member, stream, model)


def explain(member: Member, stream: Stream, model: Model) -> Explanation:
    near = stream.neighbourhood(replace(member, retry_key=b""), _REACH).candidates
    others = [each for each in near if each.batch.id != member.batch_id]
    stored = stream.batches([member.batch_id])
    own = [_without(each, member) for each in stored]
    match, second = (best_match(member.fingerprint, each, model) for each in (own, others))
    known = (
        [*stream.window.mails([member.likest]), *(match.loaded.pinned if match else ())]
        if member.likest
        else []
    )
    likest = next((each for each in known if each.id == member.likest), None)
    batch = (
        _compared(member.fingerprint, match, stream.name, model, likest, stored[0].subject) if match else None
    )
    runner_up = (
        _compared(member.fingerprint, second, stream.name, model, None, second.loaded.subject)
        if second
        else None
    )
    summary = _summary(member, batch, runner_up)
    if split := split_of(member, stored[0], stream.window) if stored else None:
        source, when = public_id(stream.name, split.batch_id), time.strftime("%F %R", time.gmtime(split.time))
        summary = f"An operator split it out of batch {source} on {when} UTC."
    matched_id = public_id(stream.name, member.likest) if member.likest else None
    why = f"Its action was {member.action}, because {in_words(member.reason)}."
    return Explanation(summary, batch, runner_up, member.score, matched_id, why)


def _without(loaded: LoadedBatch, member: Member) -> LoadedBatch:
    """Only earlier mails can have drawn it in, so later ones count only if nothing else is left."""
    has_earlier = any(each.arrival < member.arrival for each in loaded.exemplars + loaded.pinned)

    def is_left_out(other: Member) -> bool:
        return other.id == member.id or (has_earlier and other.arrival > member.arrival)

    exemplars = [each for each in loaded.exemplars if not is_left_out(each)]
    return LoadedBatch(loaded.batch, exemplars, loaded.pin and loaded.pin.without(is_left_out))


def _compared(
    mail: Fingerprint, match: Match, stream: str, model: Model, other: Member | None, batch_subject: str
) -> Comparison:
    """With `other`, or else with the nearest."""
    other = other or next(
        each for each in match.loaded.exemplars + match.loaded.pinned if each.id == match.likest
    )
    return Comparison(
        batch_id=public_id(stream, match.loaded.batch.id),
        batch_size=match.loaded.batch.size,
        batch_score=round(match.score, 2),
        mail_id=public_id(stream, other.id),
        subject=other.fingerprint.subject,
        sender=other.sender,
        score=round(float(model.scores(mail, [other.fingerprint])[0]), 2),
        evidence=evidence_for(mail, other.fingerprint, model),
        batch_subject=batch_subject,
    )


def _summary(member: Member, batch: Comparison | None, runner_up: Comparison | None) -> str:
    parts = (
        [each.part for each in batch.evidence[:-1] if each.weight > 0][:3]
        if batch and batch.score > 0
        else []
    )
    named = ", ".join(part.lower() if part[1].islower() else part for part in parts)
    if not member.opened_batch:
        return f"It joined with a score of {member.score or 0:+.2f}." + (
            named and f" The strongest evidence: {named}."
        )
    if batch and not named:
        return "No batch matched it when it came. It is with the others now through later mail, or a merge."
    if batch:
        return f"It was the first of its batch. What ties it most to the others: {named}."
    if runner_up and runner_up.batch_score > 0:
        return "It is alone, as no batch matched when it came. One that matches has come since."
    if member.score is None:
        return "It is alone: no batch was near enough to compare it with when it came."
    return f"It is alone: the nearest batch scored {member.score:+.2f} when it came, which is not above 0."
