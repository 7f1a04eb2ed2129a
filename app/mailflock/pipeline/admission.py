"""A mail's way, from its reading to its commit. Every front end and every scan goes through `admit`.

Mails are first decided, in order and from reads alone, on a draft of the window. Then the draft is committed.
If another writer came first in a way that matters, they are decided again.
"""

import contextlib
import dataclasses
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from mailflock.engine.matching import Match, best_match
from mailflock.engine.model import Model
from mailflock.errors import InputError, StoreError
from mailflock.pipeline.answer import Answer
from mailflock.pipeline.assignment import Assignment, NotRecordedError, Outcome
from mailflock.pipeline.consequences import consequences_of
from mailflock.pipeline.context import Sight, as_a_verdict_saw_it, in_context, learn_from
from mailflock.pipeline.late import alias_for, is_outdated, placed_as_told
from mailflock.pipeline.steps import assignment_of, facts_of, member_of, place
from mailflock.policy.ruling import decide
from mailflock.reading.reading import Reading
from mailflock.settings import Settings
from mailflock.store.interface import Committed
from mailflock.window.arriving.draft import Draft
from mailflock.window.arriving.entering import entering
from mailflock.window.backlog import joins_in
from mailflock.window.batch import Batch
from mailflock.window.ids import public_id
from mailflock.window.index import Keys
from mailflock.window.member import Member
from mailflock.window.stream import Stream


class Entrant(NamedTuple):
    reading: Reading
    member: Member
    answer: Answer

    @classmethod
    def of(cls, reading: Reading, settings: Settings) -> "Entrant":
        return cls(reading, member_of(reading, settings), Answer())


def admit(
    entrants: Sequence[Entrant], stream: Stream, model: Model, settings: Settings, *, dry_run: bool = False
) -> Iterator[Outcome]:
    """One outcome for each. In a dry run, none sees the others."""
    admission, done = _Admission(stream, model, settings), 0
    try:
        while not dry_run and done < len(entrants):
            outcomes = admission.recorded(entrants[done : done + stream.room()])
            done += len(outcomes)
            yield from outcomes
            stream.trim()
        if dry_run:
            yield from admission.decided(entrants, Draft(stream.window), None)
    except StoreError as error:
        undecided = [each for each in entrants[done:] if not each.answer.proposed]
        if 0 < len(undecided) < len(entrants) - done:  # It may be only writes that fail.
            with contextlib.suppress(StoreError):
                admission.decided(undecided, Draft(stream.window), None)
        for each in entrants[done:]:
            proposed = None if dry_run else each.answer.proposed
            yield NotRecordedError(error, proposed) if proposed else error


def matched(sight: Sight, stream: Stream, model: Model) -> tuple[Sight, Match | None]:
    earlier = as_a_verdict_saw_it(sight, stream, model)
    return earlier or (sight, best_match(sight.member.fingerprint, sight.near.candidates, model))


class _Admission(NamedTuple):
    stream: Stream
    model: Model
    settings: Settings

    def recorded(self, entrants: Sequence[Entrant]) -> list[Outcome]:
        stream = self.stream
        for attempt in stream.attempts():
            draft = Draft(stream.window)
            outcomes = self.decided(entrants, draft, attempt)
            if not (change := draft.change()):
                break
            if committed := stream.window.commit(change):
                stream.known_mails = committed.mails
                return _counting_others(outcomes, draft, committed, stream.name)
        return outcomes

    def decided(self, entrants: Sequence[Entrant], draft: Draft, attempt: int | None) -> list[Outcome]:
        """A dry run has no attempt."""
        if len(entrants) > 1:
            draft.fetch_for([Keys.of(each.member, list(each.reading.common_blocks)) for each in entrants])
        drafted, outcomes = dataclasses.replace(self.stream, window=draft), list[Outcome]()
        for each in entrants:
            try:
                outcomes.append(self._one(each, drafted, attempt))
            except InputError as error:
                outcomes.append(error)
        return outcomes

    def _one(self, entrant: Entrant, stream: Stream, attempt: int | None) -> Assignment:
        (_, model, settings), (reading, member, answer) = self, entrant
        sight, match = matched(in_context(reading, member, stream), stream, model)
        placement = placed_as_told(place(sight.member, sight.near, match, settings.margin), answer, stream)
        facts = facts_of(reading, placement, match, model, stream)
        consequences = consequences_of(decide(facts, settings), sight.reading, placement, stream, settings)
        assignment = assignment_of(facts, consequences.ruling, () if attempt is None else consequences.alerts)
        ruling = answer.propose(assignment, is_dry_run=attempt is None)
        if attempt is None or is_outdated(member, answer, placement):
            return assignment
        consequences = consequences._replace(ruling=ruling, alias=alias_for(placement, answer, stream))
        if change := entering(placement, consequences, attempt):
            stream.window.commit(change)
        if not placement.is_retry:
            learn_from(sight, placement, stream, keep_text=settings.keep_text and settings.keep_excerpts)
        return assignment


def _counting_others(
    outcomes: list[Outcome], draft: Draft, committed: Committed[Batch], stream: str
) -> list[Outcome]:
    """Each batch's size, with the mails that other workers added between the reads and the commit."""
    others = {
        public_id(stream, batch.id): batch.size + len(joins_in(backlog)) - draft.size_of(batch.id)
        for batch, backlog in committed.behind
    }
    return [
        dataclasses.replace(each, batch_size=max(1, each.batch_size + others[each.batch_id]))
        if isinstance(each, Assignment) and each.batch_id in others
        else each
        for each in outcomes
    ]
