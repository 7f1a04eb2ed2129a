"""Splitting a batch, and saying beforehand what that does to later mail."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from mailflock.engine.marks import most_varied, share_of_marks
from mailflock.engine.model import Model
from mailflock.errors import InputError
from mailflock.operations.preview import CHECKED, next_match, rivals_of, rulings_on
from mailflock.operations.repeats import unless_repeat
from mailflock.operations.verdicts import end_if_unfounded
from mailflock.settings import Settings
from mailflock.window.batch import MAX_EXEMPLARS, LoadedBatch, empty_batch
from mailflock.window.edits.splitting import MAX_SPLIT, Sides, SplitStep, members_named, pins_after, splitting
from mailflock.window.ids import public_id
from mailflock.window.member import Action, Member
from mailflock.window.queries import list_members
from mailflock.window.records.aliases import batch_named
from mailflock.window.records.audit import Author, Entry
from mailflock.window.stream import Stream

# A mail is like those that leave if it has this share of their marks, which a tenth of the others must lack.
_LIKE, _LACKING = 0.6, 0.1


class Wanted(NamedTuple):
    batch_id: bytes
    mail_ids: Sequence[bytes]
    with_like: bool = False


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
    """One to hold, defer or reject, which stays behind."""
    still_stopped: int
    """Of those that stay, how many have a next mail that the verdict would stop."""
    like: list[str]
    """The ids of mails that stay, although they are like those that leave."""
    warnings: list[str]


def split(
    stream: Stream, wanted: Wanted, author: Author, settings: Settings | None = None
) -> tuple[bytes, bytes]:
    """Returns the correction's key and the new batch's id. `settings` has the rules."""

    def planned(source: LoadedBatch) -> SplitStep:
        return splitting(stream, source, _frozen(*_sides(stream, source, wanted)), author)

    for _ in stream.attempts():
        step = unless_repeat(stream, wanted.batch_id, author, planned)
        if isinstance(step, Entry) or stream.commit(step.change):
            break
    if settings:
        end_if_unfounded(stream, wanted.batch_id, settings)
    return (step.correction, step.other_batch_id) if isinstance(step, Entry) else (step.key, step.made_id)


def outlook_of(stream: Stream, wanted: Wanted, model: Model, margin: float) -> Outlook:
    source = batch_named(stream, wanted.batch_id)
    leaving, staying = _sides(stream, source, wanted)
    left_pin, made_pin = pins_after(source, _frozen(leaving, staying))
    left, made = LoadedBatch(source.batch, [], left_pin), empty_batch()._replace(pin=made_pin)
    rivals = [made, *rivals_of(left, stream)]

    def joining(members: list[Member]) -> int:
        matches = (next_match(each, [left, *rivals], model) for each in members)
        return sum(
            bool(each and each.score > 0 and each.loaded.batch.id == made.batch.id) for each in matches
        )

    following, like = joining(leaving), _like(leaving, staying)
    rulings = rulings_on(staying, left, rivals, model, margin) if left.holds_back else []
    return Outlook(
        leaving=len(leaving),
        following=following,
        staying=len(staying),
        straying=joining(staying),
        verdict=left.holds_back,
        still_stopped=sum(each.reason == "verdict" for each in rulings),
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


def _sides(stream: Stream, source: LoadedBatch, wanted: Wanted) -> tuple[list[Member], list[Member]]:
    """The mails that leave, and the latest of those that stay."""
    leaving, gone = members_named(stream, source, wanted.mail_ids), set(wanted.mail_ids)
    latest = list_members(stream.window, source, CHECKED + len(gone), None, descending=True).items
    staying = [each for each in latest if each.id not in gone][:CHECKED]
    like = _like(leaving, staying) if wanted.with_like else []
    if len(leaving) + len(like) > MAX_SPLIT:
        raise InputError(f"with the like mails these are more than {MAX_SPLIT}; split out some of them first")
    leaving = sorted(leaving + like, key=lambda each: each.arrival)
    return leaving, [each for each in staying if each not in like]


def _like(leaving: list[Member], staying: list[Member]) -> list[Member]:
    if not (others := [each.fingerprint for each in staying]):
        return []
    shares = share_of_marks(others, [each.fingerprint for each in leaving], others, _LACKING)
    return [each for each, share in zip(staying, shares, strict=True) if share >= _LIKE]


def _frozen(leaving: list[Member], staying: list[Member]) -> Sides:
    """A mark is what the other side lacks, so the side that stays is frozen in all its variety."""
    varied = most_varied([each.fingerprint for each in staying], MAX_EXEMPLARS) if staying else []
    return Sides(leaving, [staying[at] for at in varied])
