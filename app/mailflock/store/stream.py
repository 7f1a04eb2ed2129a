"""One stream of a store, and the one way to write to it."""

import random
import time
from collections.abc import Callable, Sequence, Set
from itertools import count
from typing import TypeVar

from mailflock.engine.batch import LoadedBatch
from mailflock.errors import InputError, StoreError
from mailflock.reading.blocks import LeftOut
from mailflock.store.backlog import Rank
from mailflock.store.clock import Clock
from mailflock.store.interface import Window
from mailflock.store.transaction import ConflictError, Transaction

Result = TypeVar("Result")

# Mails dropped or moved in one commit, which keeps a Redis script to a few milliseconds.
MAILS_A_COMMIT = 50
_LEAST_TRIES = 3
# Twice the blocks that a stream can learn.
_MOST_GUESSED = 20_000


class Stream:
    def __init__(self, name: str, window: Window, max_mails: int, patience: float = 2.0) -> None:
        """`patience` is how many seconds a writer keeps trying against other writers."""
        self.name, self.window, self.max_mails, self._patience = name, window, max_mails, patience
        self.records, self.mails, self.look_up = window.records, window.mails, window.look_up
        self.clock = Clock(self)
        self.most_mails = max_mails + min(max_mails // 1000, MAILS_A_COMMIT - 1)
        """A large window may run slightly over, so that it can drop many mails at a time."""
        self.known_mails = window.counts().mails
        """How many the window held when this process last heard."""
        self.guess = LeftOut()
        """The blocks that were common when this process last saw them. A wrong guess costs only time."""
        self.has_room_for_verdicts = True
        """Whether rules may give more, as of the last sweep."""
        self.full_tables: set[str] = set()
        """The tables from which this process has dropped records for room."""
        self.lend: Callable[[], None] | None = None
        """It passes changed verdicts on, if this stream's rules cover another stream. It raises no error."""

    @property
    def now(self) -> float:
        return self.clock.now()

    def correct_guess(self, common: Set[bytes], not_common: Set[bytes] = frozenset()) -> None:
        earlier = self.guess.common if len(self.guess.common) <= _MOST_GUESSED else frozenset()
        if not (earlier.issuperset(common) and earlier.isdisjoint(not_common)):
            self.guess = LeftOut(earlier.difference(not_common).union(common))

    def batches(self, ids: Sequence[bytes]) -> list[LoadedBatch]:
        return Transaction(self).batches(ids)

    def transact(self, plan: Callable[[Transaction], Result], rank: Rank = Rank.OPERATOR) -> Result:
        """Runs `plan` and commits what it wrote. If another writer came first, it runs `plan` again.

        Writers take no locks, so a plan must do nothing but read and write through its transaction.
        """
        deadline = time.monotonic() + self._patience
        for attempt in count():
            tx = Transaction(self, attempt)
            try:
                result = plan(tx)
                if tx.commit():
                    if tx.has_loans and self.lend:
                        self.lend()
                    return result
                # A sweep's first conflict is most often with another worker's sweep, and needs no claim.
                if rank == Rank.OPERATOR or (rank == Rank.SWEEP and attempt):
                    tx.claim_lost_batches(rank)
            except ConflictError:
                pass
            except InputError:
                if not tx.was_overtaken():  # Or the plan may have refused what it saw half of.
                    raise
            if attempt + 1 >= _LEAST_TRIES and time.monotonic() > deadline:
                break
            time.sleep(random.uniform(0, 0.0005 * min(attempt + 1, 10)))
        raise StoreError("the store is busy: other workers kept changing the same batch")
