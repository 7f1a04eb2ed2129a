"""Mails entering and leaving one stream's window, written once for every store.

Invariants, which each commit keeps:
- A mail belongs to one batch, and a batch goes with its last mail.
- A batch has at least one exemplar, and its exemplars are in the window.
- The index and the lists name nothing that is gone.

Writers take no locks. They read, work out a `Change`, and start again if another writer came first.
"""

import contextlib
import random
import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from mailflock.errors import StoreError
from mailflock.window import changes, index, orders
from mailflock.window.batch import MAX_EXEMPLARS, Batch, LoadedBatch
from mailflock.window.interface import Change, Window
from mailflock.window.member import Member

# Mails dropped in one commit, which keeps a Redis script to a few milliseconds.
_REMOVAL_STEP = 50
_SCAN_STEP = 500


@dataclass(frozen=True, slots=True)
class Neighbourhood:
    """What the window held for a mail's keys at one moment."""

    postings: dict[bytes, bytes]
    candidates: list[LoadedBatch]
    earlier_try: Member | None
    """The same mail, if it was committed before under its idempotency key."""


@dataclass(frozen=True, slots=True)
class Stream:
    name: str
    window: Window
    max_mails: int
    max_age: float | None = None
    """In seconds."""
    patience: float = 2.0
    """How many seconds a writer keeps trying against other writers."""

    def attempts(self) -> Iterator[int]:
        """Numbers the tries of one write, waiting a little longer before each, until patience runs out."""
        deadline, attempt = time.monotonic() + self.patience, 0
        while attempt < 3 or time.monotonic() < deadline:
            yield attempt
            attempt += 1
            time.sleep(random.uniform(0, 0.0005 * min(attempt, 10)))
        raise StoreError("the store is busy: other workers kept changing the same batch")

    def neighbourhood(self, member: Member, reach: index.Reach = index.SERVING) -> Neighbourhood:
        keys = member.fingerprint.keys
        postings = self.window.look_up([*keys, index.retry_key(member)] if member.retry_key else keys)
        if member.retry_key:
            for earlier in self.window.mails(index.ids_in(postings[index.retry_key(member)])):
                if earlier.retry_key == member.retry_key:
                    return Neighbourhood(postings, self.window.batches([earlier.batch_id]), earlier)
        voted = index.best_voted([postings[key] for key in keys], reach)
        return Neighbourhood(postings, self.window.batches(voted), None)

    def add(self, member: Member, target: LoadedBatch, seen: Neighbourhood, *, wary: bool) -> Batch | None:
        """The batch with `member` in it, or None if the window has changed in a way that matters.

        If `wary`, any change under the mail's selective keys matters: it may be a twin's new batch.
        """
        change = changes.entering(member, target, seen.postings)
        if wary:
            change.expected_postings = index.selective(seen.postings)
        if member.retry_key:
            change.expected_postings[index.retry_key(member)] = seen.postings[index.retry_key(member)]
        mails = self.window.commit(change)
        if mails is None:
            return None
        # A large window may run slightly over, so that it can drop many mails at a time.
        if mails - self.max_mails > min(self.max_mails // 1000, _REMOVAL_STEP - 1):
            # The mail is committed and must be acknowledged. The next sweep makes up for this one.
            with contextlib.suppress(StoreError):
                self.sweep()
        return change.put_batches[0]

    def sweep(self) -> bool:
        """Drops some of the mails that are too old or too many. True if there may be more."""
        oldest = self.window.page(orders.ARRIVALS, orders.end_of(orders.ARRIVALS), _REMOVAL_STEP)
        # Counted after the page was read, so two workers that sweep at once do not drop too much.
        excess = self.window.counts().mails - self.max_mails
        cutoff = (time.time() - self.max_age) * 1e6 if self.max_age else 0
        due = [entry for at, entry in enumerate(oldest) if at < excess or orders.arrival_in(entry) < cutoff]
        self.remove(orders.ids_of(due))
        return len(due) == _REMOVAL_STEP

    def remove(self, mail_ids: Sequence[bytes]) -> int:
        """Takes mails out with all that was kept of them, and says how many were there."""
        steps = range(0, len(mail_ids), _REMOVAL_STEP)
        return sum(self._remove(mail_ids[at : at + _REMOVAL_STEP]) for at in steps)

    def remove_involving(self, address: str) -> int:
        """Reads the whole window: an index of addresses would cost every mail more than it saves here."""
        removed, after = 0, orders.ARRIVALS
        while entries := self.window.page(after, orders.end_of(orders.ARRIVALS), _SCAN_STEP):
            members = self.window.mails(orders.ids_of(entries))
            removed += self.remove([member.id for member in members if member.involves(address)])
            after = entries[-1]
        return removed

    def age(self) -> float:
        """Seconds since the oldest mail arrived."""
        oldest = self.window.page(orders.ARRIVALS, orders.end_of(orders.ARRIVALS), 1)
        return time.time() - orders.arrival_in(oldest[0]) / 1e6 if oldest else 0.0

    def _remove(self, mail_ids: Sequence[bytes]) -> int:
        for _ in self.attempts():
            leaving: dict[bytes, list[Member]] = defaultdict(list)
            for member in self.window.mails(mail_ids):
                leaving[member.batch_id].append(member)
            change = Change()
            for source in self.window.batches(list(leaving)):
                members = leaving[source.batch.id]
                changes.add_leaving(change, members, source, self._heirs(source.batch, members))
            if not change.drop_mails or self.window.commit(change) is not None:
                break
        return len(change.drop_mails)

    def _heirs(self, batch: Batch, leaving: list[Member]) -> list[Member]:
        """The newest members that stay, if the batch is about to lose all its exemplars."""
        gone = {member.id for member in leaving}
        if batch.in_window <= len(gone) or not gone.issuperset(batch.exemplars):
            return []
        prefix = orders.members_of(batch.id)
        newest = self.window.page(prefix, orders.end_of(prefix), len(gone) + MAX_EXEMPLARS, descending=True)
        return self.window.mails(
            [each for each in orders.ids_of(newest) if each not in gone][:MAX_EXEMPLARS][::-1]
        )
