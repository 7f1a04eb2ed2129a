"""One stream's mail in one worker. Posts, bulk posts and the milter share its queue.

An ordinary mail goes from the event loop to the queue's thread, which reads, decides and commits it. A large
one, or one with files to open, visits the worker's readers first, so that it delays no other.

A mail with a deadline, as all the milter's have, is decided and then recorded. An action follows from reads
alone, so if the commit is stuck or refused, the mail server is told what was decided. The mail stays in the
queue until the store has it with the action that the mail server was told.
"""

import asyncio
import dataclasses
import logging
import math
import os
import threading
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable, Sequence
from contextlib import suppress
from functools import partial
from itertools import islice

from mailflock.admission.admission import GROUP_MAILS, Admission
from mailflock.admission.arrival import Arrival, Assignment, NotRecordedError, assignment_of
from mailflock.engine.member import HOLDING_BACK, Ruling
from mailflock.errors import InputError, MailflockError, StoreError
from mailflock.server.late_records import LateRecords
from mailflock.server.mail_queue import MailQueue
from mailflock.server.metrics import Metrics
from mailflock.server.readers import ASKING_THE_STORE, OPENING_FILES, Readers
from mailflock.store.stream import Stream
from mailflock.store.submission import Submission

log = logging.getLogger("mailflock")

Ending = Assignment | Exception
Submit = Callable[[], Submission]
"""Makes the submission, off the event loop. It may raise `InputError`."""

# However hostile, text of this size takes only some tens of milliseconds.
SMALL_BYTES = 64 * 1024
# A group takes some tens of milliseconds at most. After this long, its commit is taken to be stuck.
_STUCK_SECONDS = 0.25
# A bulk post waits out a restart or a failover for this long. The rest of it is then refused.
_OUTAGE_SECONDS, _REFUSED_AT_ONCE = 5, 500


@dataclasses.dataclass(eq=False, slots=True)
class _Ticket:
    """Holds a mail's place in the intake. Only the event loop settles its future."""

    submit: Submit | None
    size: int
    answer: asyncio.Future[Ending]
    """If the mail has a deadline, this is settled once it is decided."""
    outcome: Ending | None = None
    """It is set once the mail has left the queue for good."""
    arrival: Arrival | None = None
    is_with_readers: bool = False
    has_its_files: bool = False
    is_dry_run: bool = False
    is_hurried: bool = False
    """The mail server cannot wait for the queue, so a reader is to decide it."""
    is_abandoned: bool = False
    tries_until: float = 0.0
    """Until then, it is queued again if the store fails."""
    lock: threading.Lock = dataclasses.field(default_factory=threading.Lock)


class Intake:
    def __init__(self, admission: Admission, stream: Stream, readers: Readers, metrics: Metrics) -> None:
        self._admission, self._stream, self._readers = admission, stream, readers
        self._count = partial(metrics.count, stream.name)
        self._late = LateRecords(stream.name, metrics)
        self._queue = MailQueue(self._take, GROUP_MAILS)
        self.is_stopping = False

    def post(self, submit: Submit, size: int, *, dry_run: bool = False) -> asyncio.Future[Ending]:
        """Returns a mail's outcome. An assignment is committed, unless it is that of a dry run."""
        return self._start(submit, size, is_dry_run=dry_run).answer

    async def post_all(self, items: Iterable[Submission | InputError]) -> AsyncIterator[list[Ending]]:
        """Yields outcomes a group at a time. Bulk mail goes behind single mails."""
        loop, unread, outage = asyncio.get_running_loop(), iter(items), None
        wanted = iter(lambda: None if outage or self.is_stopping else next(unread, None), None)
        groups = self._admission.read_in_groups(map(_with_a_key, wanted), self._stream)
        while group := await self._readers.run(OPENING_FILES, partial(next, groups, [])):
            until = time.monotonic() + _OUTAGE_SECONDS
            tickets = [
                _Ticket(None, 0, loop.create_future(), has_its_files=True, tries_until=until) for _ in group
            ]
            for ticket, each in zip(tickets, group, strict=True):
                if isinstance(each, Arrival):
                    ticket.arrival = each
                else:
                    self._settle(ticket, each)
            self._queue.put(*(each for each in tickets if each.arrival), is_urgent=False)
            outcomes = await asyncio.gather(*(each.answer for each in tickets))
            outage = next((StoreError(*each.args) for each in outcomes if isinstance(each, StoreError)), None)
            yield outcomes
        refusal = outage or StoreError("the service is stopping, so this mail was not stored")
        while rest := await self._readers.run(OPENING_FILES, lambda: list(islice(unread, _REFUSED_AT_ONCE))):
            yield [self._count(each if isinstance(each, InputError) else refusal) for each in rest]

    async def answer_within(
        self,
        seconds: float,
        submit: Submit,
        size: int,
        otherwise: Ruling,
        has_left: Callable[[], Awaitable[bool]] | None = None,
    ) -> Assignment:
        """Returns a mail's assignment, which stands even if it is not committed yet.

        Raises `TimeoutError` if there is none in time, or if the client `has_left` before it could be told to
        stop the mail. The mail is then recorded with `otherwise`, which is what the mail server must do.
        """
        deadline, ticket = time.monotonic() + seconds, self._start(submit, size, tries_until=math.inf)
        answer, is_heard = ticket.answer, True
        try:
            while not answer.done() and (patience := self._patience(deadline - seconds / 2)) > 0:
                await asyncio.wait([answer], timeout=patience)
            if not answer.done() and not (ticket.arrival and ticket.arrival.proposed):
                ticket.is_hurried = True
                if not ticket.is_with_readers:
                    self._send_to_readers(ticket, size, is_queued=True)
                await asyncio.wait([answer], timeout=deadline - time.monotonic())
            proposed = ticket.arrival and ticket.arrival.proposed
            if has_left and proposed and proposed.action in HOLDING_BACK:
                is_heard = not await has_left()
        finally:
            is_settled = ticket.outcome and is_heard
            told = None if is_settled else self._leave_for_later(ticket, otherwise, is_heard=is_heard)
        if isinstance(ticket.outcome, Assignment):
            return ticket.outcome
        if not told:
            raise ticket.outcome or TimeoutError
        return told

    async def finish(self) -> None:
        """Gives the late records a last try."""
        await self._late.finish(self._admission.settings.store_timeout)

    def close(self) -> None:
        self._queue.close()

    def _start(
        self, submit: Submit, size: int, *, is_dry_run: bool = False, tries_until: float = 0
    ) -> _Ticket:
        answer = asyncio.get_running_loop().create_future()
        ticket = _Ticket(submit, size, answer, is_dry_run=is_dry_run, tries_until=tries_until)
        if size > SMALL_BYTES or is_dry_run:
            self._send_to_readers(ticket, size)
        else:
            self._queue.put(ticket, is_urgent=True)
        return ticket

    def _patience(self, until: float) -> float:
        now = time.monotonic()
        return min((self._queue.busy_since or now) + _STUCK_SECONDS, until) - now

    def _leave_for_later(self, ticket: _Ticket, otherwise: Ruling, *, is_heard: bool) -> Assignment | None:
        """Returns what the mail server is told. A mail that was not even read is not recorded at all."""
        if not (arrival := ticket.arrival):
            ticket.is_abandoned = True
            return None
        if client := arrival.submission.client:
            otherwise = client.carrying_out(otherwise)
        told = arrival.tell(otherwise, is_heard=is_heard)
        ticket.is_abandoned = not self._late.add(arrival)
        self._queue.make_way(ticket)
        if stored := ticket.outcome:
            ticket.outcome = None
            self._settle(ticket, stored)
        if told:
            self._count(told)
        return told

    def _settle(self, ticket: _Ticket, outcome: Ending) -> None:
        """Ends a mail's turn in the queue, back on the event loop."""
        late = ticket.arrival if ticket.arrival and ticket.arrival.told else None
        is_awaited = ticket.tries_until == math.inf and not late
        may_wait = (
            not (self._late.is_ending if late else self.is_stopping) and time.monotonic() < ticket.tries_until
        )
        # A mail server does not wait for a store that cannot even be read.
        if (
            isinstance(outcome, NotRecordedError)
            if is_awaited
            else may_wait and isinstance(outcome, StoreError)
        ):
            self._queue.put(ticket, is_urgent=False)
            if is_awaited:
                _wake(ticket, outcome)
        elif late and late.told and isinstance(outcome, Assignment) and outcome.action != late.told.action:
            # It was stored with an action that the client never heard of.
            late.may_be_stored = True
            self._queue.put(ticket, is_urgent=False)
        elif late:
            self._late.end(late, outcome)
        else:
            ticket.outcome = outcome if ticket.is_dry_run else self._count(outcome)
            _wake(ticket, outcome)

    # The rest runs off the event loop.

    def _take(self, tickets: list[_Ticket]) -> bool:
        """Reads, decides and commits a group of mails, and says whether the store took them."""
        ready, outcomes = dict[_Ticket, Arrival](), dict[_Ticket, Ending]()
        for ticket in tickets:
            try:
                if not (arrival := self._read(ticket)):
                    continue
                if not ticket.has_its_files and arrival.reading and arrival.reading.has_unopened_files:
                    self._send_to_readers(ticket, ASKING_THE_STORE)
                else:
                    ready[ticket] = arrival
            except Exception as error:
                outcomes[ticket] = error
        outcomes.update(zip(ready, self._admitted(list(ready.values())), strict=True))
        has_failed = False
        for ticket, outcome in outcomes.items():
            has_failed |= isinstance(outcome, StoreError)
            self._report(ticket, self._settle, outcome)
        return not has_failed

    def _admitted(self, arrivals: list[Arrival]) -> Sequence[Ending]:
        """Returns the mails' outcomes. After a fault it takes them one by one, so that only one is lost."""
        try:
            return self._admission.admit(arrivals)
        except Exception as error:
            for each in arrivals:
                each.may_be_stored = True  # The fault may have come after a commit.
            return [self._admitted([each])[0] for each in arrivals] if len(arrivals) > 1 else [error]

    def _read(self, ticket: _Ticket) -> Arrival | None:
        """Returns the mail as read, or None if nobody wants it. Only the first thread to ask reads it."""
        with ticket.lock:
            if ticket.submit and not ticket.is_abandoned:
                ticket.arrival, ticket.submit = self._admission.read(ticket.submit(), self._stream), None
        return None if ticket.is_abandoned else ticket.arrival

    def _send_to_readers(self, ticket: _Ticket, cost: float, *, is_queued: bool = False) -> None:
        ticket.is_with_readers = True
        self._readers.submit(cost, partial(self._read_aside, ticket, cost, is_queued))

    def _read_aside(self, ticket: _Ticket, cost: float, is_queued: bool) -> None:
        """Takes the step that `cost` names: it reads a mail, opens its files, or asks the store about it.

        Once the mail has the files that it needs, it is queued, and decided here if that cannot wait.
        """
        try:
            if not (arrival := self._read(ticket)):
                return
            if cost == OPENING_FILES:
                arrival.open_files()
            if cost != ASKING_THE_STORE or self._admission.needs_files(arrival):
                following = OPENING_FILES if cost == ASKING_THE_STORE else ASKING_THE_STORE
                self._send_to_readers(ticket, following, is_queued=is_queued)
                return
            ticket.has_its_files, ticket.is_with_readers = True, False
            if ticket.is_dry_run:
                self._report(ticket, self._settle, self._tried_out(arrival))
                return
        except Exception as error:
            if not is_queued:
                self._report(ticket, self._settle, error)
            return
        if not is_queued:
            self._queue.put(ticket, is_urgent=not arrival.told)
        if ticket.is_hurried and not (arrival.told or ticket.answer.done()):
            with suppress(MailflockError):  # The queue may yet do better.
                self._report(ticket, _wake, self._tried_out(arrival))

    def _tried_out(self, arrival: Arrival) -> Assignment:
        return assignment_of(self._admission.try_out(arrival), arrival.stream.name)

    def _report(self, ticket: _Ticket, to: Callable[[_Ticket, Ending], None], outcome: Ending) -> None:
        with suppress(RuntimeError):  # The loop has closed.
            ticket.answer.get_loop().call_soon_threadsafe(to, ticket, outcome)


def _with_a_key(item: Submission | InputError) -> Submission | InputError:
    """Gives a mail a key if it has none. Without one, a commit that lands after its retry would count too."""
    if isinstance(item, InputError) or item.idempotency_key:
        return item
    return item._replace(idempotency_key=os.urandom(16).hex(), key_is_digest=True)


def _wake(ticket: _Ticket, outcome: Ending) -> None:
    if not ticket.answer.done():
        ticket.answer.set_result(outcome)
