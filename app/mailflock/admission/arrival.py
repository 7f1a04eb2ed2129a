"""One mail on its way in: as a front end hands it in, once it is read, and as it is answered."""

import threading
from collections.abc import Sequence
from dataclasses import dataclass
from typing import cast

from msgspec.structs import replace

from mailflock.engine.decide import Decision, sketched
from mailflock.engine.ids import public_id, stored_id
from mailflock.engine.member import Action, Member, Ruling
from mailflock.engine.reasons import spared_in_words
from mailflock.errors import MailflockError, StoreError
from mailflock.reading.reading import Reading, Sketch
from mailflock.store.stream import Stream
from mailflock.store.submission import Submission

# It is held for a few instructions, so all arrivals can share it.
_LOCK = threading.Lock()


@dataclass(frozen=True, slots=True, kw_only=True)
class Assignment:
    """Where a mail was put, and what should be done with it."""

    mail_id: str
    batch_id: str
    batch_size: int
    batch_rate: float
    """Mails a minute, as a moving average over about ten minutes."""
    batch_senders: int
    new_batch: bool
    score: float | None
    """Mean similarity to the nearest batch: positive if the mail joined it, None if none was near."""
    action: str
    reason: str
    alert_id: str | None = None
    """The alert that this mail raised, if it raised one."""
    spared: str | None = None
    """What the mail lacked, in words, if a verdict or rule spared it."""
    shared: bool = False
    """It goes to several customers. This is about one of them, so it must not be put in the mail's header."""


class NotRecordedError(StoreError):
    """A mail's action was decided, but the store did not take the mail."""

    def __init__(self, cause: StoreError, assignment: Assignment) -> None:
        super().__init__(*cause.args)
        self.assignment = assignment


Outcome = Assignment | MailflockError


@dataclass(slots=True)
class Arrival:
    """A mail that has been read.

    The mail server may be told its action before it is stored. Admission proposes and the front end tells,
    and whichever comes first, the store gets what was told.
    """

    submission: Submission
    """It no longer has the mail's bytes."""
    stream: Stream
    reading: Reading | None
    """It is let go once the mail server has been told."""
    sketch: Sketch
    """The sketch that the mail was last decided on."""
    member: Member
    """Its record, with an id and as yet no batch but one that was told."""
    keeps_text: bool
    """Text from its body may be stored."""
    own_digest: bytes
    """It has one if it looks like a mail that mailflock sends."""
    proposed: Assignment | None = None
    told: Ruling | None = None
    may_be_stored: bool = False
    """A commit was tried, whose answer may have been lost."""
    others: Sequence["Arrival"] = ()
    """The same mail in the streams of its other customers, each with only its own recipients."""
    common_action: Action | None = None
    """The action that those streams have agreed on."""

    def open_files(self) -> None:
        for each in self.others:
            each.open_files()
        if reading := self.reading:
            reading.open_files()
            marks = reading.marks._replace(domain=self.member.marks.domain)
            domains = reading.other_link_domains
            member = replace(self.member, files=reading.files, marks=marks, other_link_domains=domains)
            self.member = member if self.keeps_text else member.without_body_text()

    def propose(self, assignment: Assignment, *, is_dry_run: bool = False) -> Ruling | None:
        """Returns what was told, if that came first. A dry run never displaces what may be being stored."""
        with _LOCK:
            if not (self.told or (is_dry_run and self.proposed)):
                self.proposed = assignment
            return self.told

    def tell(self, otherwise: Ruling, *, is_heard: bool = True) -> Assignment | None:
        """Returns the latest proposal, and takes no other after it. What remains is small enough to keep.

        `otherwise` counts as told if there is no proposal, or if the client is no longer there to hear it.
        """
        with _LOCK:
            proposed, batch_id = self.proposed, stored_id(self.proposed.batch_id) if self.proposed else b""
            self.member = replace(sketched(self.member, self.sketch), batch_id=batch_id)
            self.reading, self.sketch = None, self.sketch._replace(blocks=())
            heard = proposed if is_heard else None
            self.told = Ruling(cast(Action, heard.action), heard.reason) if heard else otherwise
        for each in self.others:
            each.tell(otherwise, is_heard=bool(heard))
        return heard


def assignment_of(decision: Decision, stream: str) -> Assignment:
    member, before, batch = decision.member, decision.before, decision.after.batch
    return Assignment(
        mail_id=public_id(stream, member.id),
        batch_id=public_id(stream, batch.id),
        batch_size=batch.size,
        batch_rate=round(batch.rate(decision.after.now), 3),
        batch_senders=batch.senders,
        new_batch=member.opened_batch,
        score=member.score,
        action=member.action,
        reason=member.reason,
        shared=member.is_shared,
        spared=spared_in_words(member, [*before.exemplars, *before.pinned, *before.witnessed.values()])
        if member.lacked
        else None,
    )
