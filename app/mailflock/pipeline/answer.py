"""What a mail server is told about a mail, which may be before the mail is recorded."""

import threading
from typing import cast

from mailflock.pipeline.assignment import Assignment
from mailflock.window.member import Action, Ruling

# Held for a few instructions, so all answers can share it.
_LOCK = threading.Lock()


class Answer:
    """Admission proposes, and the front end tells. Whichever comes first, the record has what was told."""

    __slots__ = ("proposed", "told")

    def __init__(self) -> None:
        self.proposed: Assignment | None = None
        self.told: Ruling | None = None

    def propose(self, assignment: Assignment, *, is_dry_run: bool) -> Ruling:
        """Returns the ruling to record. A dry run never displaces what may be on its way to the store."""
        with _LOCK:
            if not (self.told or (is_dry_run and self.proposed)):
                self.proposed = assignment
            return self.told or _ruling_of(assignment)

    def tell(self, otherwise: Ruling) -> Assignment | None:
        """The latest proposal, if there is one. No other is taken after this."""
        with _LOCK:
            proposed = self.proposed
            self.told = _ruling_of(proposed) if proposed else otherwise
            return proposed


def _ruling_of(assignment: Assignment) -> Ruling:
    return Ruling(cast(Action, assignment.action), assignment.reason)
