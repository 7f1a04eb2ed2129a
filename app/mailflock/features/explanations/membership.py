"""Why a mail is in its batch: what happened when it came, and how it compares now."""

import time
from dataclasses import dataclass

from msgspec.structs import replace

from mailflock.engine.batch import LoadedBatch
from mailflock.engine.decide import Decision, Policy, decide
from mailflock.engine.ids import public_id
from mailflock.engine.matching import Match
from mailflock.engine.member import Member
from mailflock.engine.model import Model
from mailflock.engine.nearby import Nearby
from mailflock.engine.reasons import in_words, spared_in_words, standing_in_words
from mailflock.features.corrections.splitting import split_of
from mailflock.features.explanations.evidence import ScorePart, evidence_for
from mailflock.store.look_up import Breadth, look_up
from mailflock.store.queries import find_batch
from mailflock.store.stream import Stream
from mailflock.store.transaction import Transaction

# A mail's own batch takes most of its votes, so the runner-up is looked for all the way down.
_BREADTH = Breadth(batches=12, least_share=0)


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
    evidence: list[ScorePart]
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
    spared: str | None
    """What it lacked, if a verdict or rule spared it."""
    sender_standing: str
    """Whether its sender was known and authenticated when it came."""


def explain(member: Member, stream: Stream, model: Model) -> Explanation:
    """Explains a stored mail."""
    loaded = find_batch(stream, member.batch_id)
    match = _best_of([_without(loaded, member)] if loaded else [], member, stream, model)
    known = [*stream.mails([member.likest]), *(match.loaded.pinned if match else ())] if member.likest else []
    likest = next((each for each in known if each.id == member.likest), None)
    batch = _compared(member, match, stream.name, model, likest, loaded.subject) if match and loaded else None
    runner_up = runner_up_of(member, loaded, stream, model)
    summary = _summary(member, batch, runner_up)
    if split := split_of(member, loaded, stream) if loaded else None:
        source, when = public_id(stream.name, split.batch_id), time.strftime("%F %R", time.gmtime(split.time))
        summary = f"An operator split it out of batch {source} on {when} UTC."
    matched_id = public_id(stream.name, member.likest) if member.likest else None
    why = f"Its action was {member.action}, because {in_words(member.reason)}."
    witnessed = Transaction(stream).with_witnessed(loaded).witnessed.values() if loaded else ()
    spared = spared_in_words(member, [*loaded.exemplars, *loaded.pinned, *witnessed] if loaded else [])
    return Explanation(
        summary, batch, runner_up, member.score, matched_id, why, spared, standing_in_words(member)
    )


def explain_trial(
    decision: Decision, stream: Stream, model: Model
) -> tuple[Comparison | None, Comparison | None]:
    """Returns the very match that a dry run went by, and the runner-up if the mail would join that batch."""
    member, match = decision.member, decision.match
    if not match:
        return None, None
    nearest = _compared(member, match, stream.name, model, None, match.loaded.subject)
    return nearest, None if member.opened_batch else runner_up_of(member, match.loaded, stream, model)


def runner_up_of(member: Member, own: LoadedBatch | None, stream: Stream, model: Model) -> Comparison | None:
    """Compares a mail with the nearest batch besides its own."""
    near = look_up(Transaction(stream), replace(member, retry_key=b""), breadth=_BREADTH).candidates
    match = _best_of(
        [each for each in near if not own or each.batch.id != own.batch.id], member, stream, model
    )
    return _compared(member, match, stream.name, model, None, match.loaded.subject) if match else None


def _best_of(batches: list[LoadedBatch], member: Member, stream: Stream, model: Model) -> Match | None:
    return decide(member, Nearby(stream.name, stream.now, batches), model, Policy()).match


def _without(loaded: LoadedBatch, member: Member) -> LoadedBatch:
    """Returns the batch without the mail, and without later ones unless nothing else is left."""
    has_earlier = any(each.arrival < member.arrival for each in loaded.exemplars + loaded.pinned)

    def is_left_out(other: Member) -> bool:
        return other.id == member.id or (has_earlier and other.arrival > member.arrival)

    exemplars = [each for each in loaded.exemplars if not is_left_out(each)]
    return loaded._replace(exemplars=exemplars, pin=loaded.pin and loaded.pin.without(is_left_out))


def _compared(
    mail: Member, match: Match, stream: str, model: Model, other: Member | None, batch_subject: str
) -> Comparison:
    """Compares a mail with `other`, or else with the batch's nearest mail."""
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
        score=round(float(model.scores(mail.fingerprint, [other.fingerprint])[0]), 2),
        evidence=evidence_for(mail, other, model),
        batch_subject=batch_subject,
    )


def _summary(member: Member, batch: Comparison | None, runner_up: Comparison | None) -> str:
    parts = (
        [each.part for each in batch.evidence[:-1] if each.weight > 0 and each.is_alike][:3]
        if batch and batch.score > 0
        else []
    )
    named = ", ".join(part.lower() if part[1].islower() else part for part in parts)
    if not member.opened_batch:
        return f"It joined with a score of {member.score or 0:+.2f}." + (
            named and f" The strongest evidence: {named}."
        )
    if batch and batch.score <= 0:
        return "No batch matched it when it came. It is with the others now through later mail, or a merge."
    if batch:
        return "It was the first of its batch." + (named and f" What ties it most to the others: {named}.")
    if runner_up and runner_up.batch_score > 0:
        return "It is alone, as no batch matched when it came. One that matches has come since."
    if member.score is None:
        return "It is alone: no batch was near enough to compare it with when it came."
    return f"It is alone: the nearest batch scored {member.score:+.2f} when it came, which is not above 0."
