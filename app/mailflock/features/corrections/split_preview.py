"""What a split would do to later mail."""

from dataclasses import dataclass

from mailflock.engine.batch import LoadedBatch, empty_batch
from mailflock.engine.ids import public_id
from mailflock.engine.member import Action
from mailflock.engine.model import Model
from mailflock.features.audit.idempotency import change_once
from mailflock.features.audit.trail import Author
from mailflock.features.corrections.merging import finish_merges
from mailflock.features.corrections.splitting import Wanted, like_those, pins_after, sides_of
from mailflock.features.verdicts.preview import Rehearsal
from mailflock.store.stream import Stream


@dataclass(frozen=True, slots=True)
class Outlook:
    """What would become of the next mail like each of the batch's latest 200."""

    leaving: int
    following: int
    """Of those that leave, how many have a next mail that would join the new batch."""
    staying: int
    straying: int
    """Of those that stay, how many have a next mail that would join the new batch."""
    verdict: Action | None
    """It is the action of a verdict to hold, defer or reject, which stays behind."""
    still_stopped: int
    """Of those that stay, how many have a next mail that the verdict would stop."""
    like: list[str]
    """The ids of mails that stay, although they are like those that leave."""
    warnings: list[str]


def outlook_of(stream: Stream, wanted: Wanted, author: Author, model: Model, margin: float) -> Outlook:
    finish_merges(stream)
    found = change_once(
        stream, author, [wanted.batch_id], lambda _, each: _outlook(each, wanted, stream, model, margin)
    )
    repeated = Outlook(0, 0, 0, 0, None, 0, [], ["This split was made before, and nothing more has changed."])
    return found if isinstance(found, Outlook) else repeated


def _outlook(source: LoadedBatch, wanted: Wanted, stream: Stream, model: Model, margin: float) -> Outlook:
    leaving, staying = sides_of(stream, source, wanted)
    left_pin, made_pin = pins_after(source, leaving, staying)
    left, made = source.with_pin(left_pin), empty_batch(source.now).with_pin(made_pin)
    rehearsal = Rehearsal.of(left, stream, model, margin, made)
    following = sum(rehearsal.next_like(each).batch_id == made.batch.id for each in leaving)
    next_mails, like = list(map(rehearsal.next_like, staying)), like_those(leaving, staying)
    stopped = [each for each in next_mails if each.batch_id == left.batch.id and each.reason == "verdict"]
    return Outlook(
        leaving=len(leaving),
        following=following,
        staying=len(staying),
        straying=sum(each.batch_id == made.batch.id for each in next_mails),
        verdict=left.holds_back,
        still_stopped=len(stopped) if left.holds_back else 0,
        like=[public_id(stream.name, each.id) for each in like],
        warnings=_warnings(2 * following > len(leaving), len(like), left.holds_back),
    )


def _warnings(is_told_apart: bool, like: int, verdict: Action | None) -> list[str]:
    fate = f"stays under the verdict {verdict}" if verdict else "may join either batch"
    warnings = (
        []
        if is_told_apart
        else [f"mailflock cannot tell the two sides apart, so later mail like this {fate}."]
    )
    if like:
        warnings.append(f"Mail like this is left behind ({like}). If it is of the same kind, take it along.")
    return warnings
