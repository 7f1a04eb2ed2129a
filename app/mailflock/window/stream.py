"""Mails entering and leaving one stream's window, written once for every store.

Invariants, which each commit keeps:
- A mail belongs to one batch, and a batch goes with its last mail, unless it is pinned.
- A batch with mails has at least one exemplar, and its exemplars are in the window.
- The index and the lists name nothing that is gone.

Writers take no locks. They read, work out a `Change`, and start again if another writer came first.
Mail that joins a batch seldom has to: see `backlog`.
"""

import contextlib
import random
import sys
import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from mailflock.errors import StoreError
from mailflock.store.change import NO_REVISION, Change
from mailflock.store.postings import ids_in
from mailflock.window import changes, index, sort_keys
from mailflock.window.backlog import Rank, new_claim
from mailflock.window.batch import MAX_EXEMPLARS, Batch, LoadedBatch
from mailflock.window.index import Keys
from mailflock.window.member import Member
from mailflock.window.records.common_blocks import is_common, is_struck
from mailflock.window.records.pinned_batches import with_pins
from mailflock.window.stored import Window, load_batches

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
    blocks: dict[bytes, bytes]
    """The postings under the mail's blocks."""
    pins_on_common: list[bytes]
    """The pinned batches whose mails had, as their own, a block that was left out of this one."""

    @property
    def common(self) -> frozenset[bytes]:
        return frozenset([key for key, posting in self.blocks.items() if is_common(posting)])

    @property
    def struck(self) -> frozenset[bytes]:
        return frozenset([key for key, posting in self.blocks.items() if is_struck(posting)])


@dataclass(slots=True)
class Stream:
    name: str
    window: Window
    max_mails: int
    max_age: float | None = None
    """In seconds."""
    patience: float = 2.0
    """How many seconds a writer keeps trying against other writers."""
    likely_common: set[bytes] = field(default_factory=set)
    """The blocks that were common when this process last saw them. A wrong guess costs only time."""
    known_mails: int | None = None
    """How many the window held when this process last heard."""
    has_room_for_verdicts: bool = True
    """For those that rules give, as of the last sweep."""
    dropped_up_to: dict[str, bytes] = field(default_factory=dict)
    """By kind of record, how far among the expiries this process has dropped them for room."""

    def attempts(self) -> Iterator[int]:
        """Numbers the tries of one write, waiting a little longer before each, until patience runs out."""
        deadline, attempt = time.monotonic() + self.patience, 0
        while attempt < 3 or time.monotonic() < deadline:
            yield attempt
            attempt += 1
            time.sleep(random.uniform(0, 0.0005 * min(attempt, 10)))
        raise StoreError("the store is busy: other workers kept changing the same batch")

    def neighbourhood(
        self, member: Member, reach: index.Reach = index.SERVING, left_out: Sequence[bytes] = ()
    ) -> Neighbourhood:
        wanted = Keys.of(member, left_out)
        found = self.window.look_up(wanted.all())
        postings = {key: found[key] for key in wanted.own + wanted.retry}
        blocks = {key: found[key] for key in wanted.blocks}
        for key in wanted.retry:
            for loaded, tries in self.with_batches(ids_in(found[key])):
                if tries[0].retry_key == member.retry_key:
                    return Neighbourhood(postings, with_pins(self.window, [loaded]), tries[0], blocks, [])
        pins = index.best_voted(map(found.__getitem__, wanted.pinned_blocks), index.PINNED)
        candidates = self.batches(wanted.voted(found, reach))
        if any(each.batch.merging for each in candidates):
            candidates = list({each.batch.id: each for each in map(self.taking_mail, candidates)}.values())
        return Neighbourhood(postings, candidates, None, blocks, pins)

    def taking_mail(self, loaded: LoadedBatch) -> LoadedBatch:
        """The batch itself, or the one that it is being merged into."""
        merging = loaded.batch.merging
        return next(iter(self.batches([merging.into])), loaded) if merging else loaded

    def batches(self, ids: Sequence[bytes]) -> list[LoadedBatch]:
        return with_pins(self.window, load_batches(self.window, ids))

    def with_batches(self, mail_ids: Sequence[bytes]) -> list[tuple[LoadedBatch, list[Member]]]:
        """The mails that exist, by batch. If a batch's revision still holds, they are still in it."""
        members = self.window.mails(mail_ids) if mail_ids else []
        while members:
            batches = load_batches(self.window, list({member.batch_id: None for member in members}))
            earlier, members = members, self.window.mails(mail_ids)
            if members == earlier:
                by_batch = defaultdict(list)
                for member in members:
                    by_batch[member.batch_id].append(member)
                return [(each, by_batch[each.batch.id]) for each in batches]
        return []

    def commit(self, change: Change, claim: Rank = Rank.OPERATOR) -> bool:
        """False if the window has changed in a way that matters. The batches that did are then claimed."""
        if committed := self.window.commit(change):
            self.known_mails = committed.mails
            return True
        seen = change.expected_revisions
        read = self.window.batches(list(seen)) if claim else []
        if lost := [
            batch.id for batch, exemplars, _ in read if exemplars and batch.revision != seen[batch.id]
        ]:
            claims = dict.fromkeys(lost, new_claim(claim))
            self.window.commit(Change(dict.fromkeys(lost, NO_REVISION), or_backlog=claims))
        return False

    def room(self) -> int:
        """How many mails may enter together. After one more, they would have met a sweep one by one."""
        if self.known_mails is None:
            self.known_mails = self.window.counts().mails
        return (
            self._most_mails + 1 - self.known_mails if self.known_mails <= self._most_mails else sys.maxsize
        )

    def trim(self) -> None:
        """After mail has entered, which must be acknowledged. The next sweep makes up for one that fails."""
        if (self.known_mails or 0) > self._most_mails:
            with contextlib.suppress(StoreError):
                self.sweep()

    @property
    def _most_mails(self) -> int:
        """A large window may run slightly over, so that it can drop many mails at a time."""
        return self.max_mails + min(self.max_mails // 1000, _REMOVAL_STEP - 1)

    def sweep(self) -> bool:
        """Drops some of the mails that are too old or too many. True if there may be more."""
        oldest = self.window.page(sort_keys.ARRIVALS, sort_keys.end_of(sort_keys.ARRIVALS), _REMOVAL_STEP)
        # Counted after the page was read, so two workers that sweep at once do not drop too much.
        self.known_mails = self.window.counts().mails
        excess = self.known_mails - self.max_mails
        cutoff = (time.time() - self.max_age) * 1e6 if self.max_age else 0
        due = [
            entry for at, entry in enumerate(oldest) if at < excess or sort_keys.arrival_in(entry) < cutoff
        ]
        return self._remove(sort_keys.ids_of(due), Rank.SWEEP) > 0 and len(due) == _REMOVAL_STEP

    def settle(self) -> None:
        """Takes in backlogs that no later mail has. Until then, their batches stand too low in the lists."""
        entries = self.window.page(sort_keys.BACKLOGS, sort_keys.end_of(sort_keys.BACKLOGS), _REMOVAL_STEP)
        for loaded in load_batches(self.window, sort_keys.ids_of(entries)):
            if loaded.backlog and not loaded.claim:
                changes.replace_batch(change := Change(), loaded, loaded.batch)
                self.window.commit(change)

    def remove(self, mail_ids: Sequence[bytes]) -> int:
        """Takes mails out with all that was kept of them, and says how many were there."""
        steps = range(0, len(mail_ids), _REMOVAL_STEP)
        return sum(self._remove(mail_ids[at : at + _REMOVAL_STEP], Rank.OPERATOR) for at in steps)

    def remove_involving(self, address: str) -> set[bytes]:
        """Reads the whole window: an index of addresses would cost every mail more than it saves here."""
        removed: set[bytes] = set()
        after = sort_keys.ARRIVALS
        while entries := self.window.page(after, sort_keys.end_of(sort_keys.ARRIVALS), _SCAN_STEP):
            members = self.window.mails(sort_keys.ids_of(entries))
            self.remove(found := [member.id for member in members if member.involves(address)])
            removed.update(found)
            after = entries[-1]
        return removed

    def age(self) -> float:
        """Seconds since the oldest mail arrived."""
        oldest = self.window.page(sort_keys.ARRIVALS, sort_keys.end_of(sort_keys.ARRIVALS), 1)
        return time.time() - sort_keys.arrival_in(oldest[0]) / 1e6 if oldest else 0.0

    def _remove(self, mail_ids: Sequence[bytes], rank: Rank) -> int:
        for attempt in self.attempts():
            change = Change()
            for source, members in self.with_batches(mail_ids):
                if source.claim > rank:
                    return 0
                changes.add_leaving(change, members, source, self.heirs(source.batch, members))
            # The first conflict is most often with a worker that swept the same mails, and needs no claim.
            if not change.drop_mails or self.commit(change, rank if attempt else Rank.MAIL):
                break
        return len(change.drop_mails)

    def heirs(self, batch: Batch, leaving: list[Member]) -> list[Member]:
        """The newest members that stay, if the batch is about to lose all its exemplars."""
        gone = {member.id for member in leaving}
        if batch.in_window <= len(gone) or not gone.issuperset(batch.exemplars):
            return []
        prefix = sort_keys.members_of(batch.id)
        newest = self.window.page(
            prefix, sort_keys.end_of(prefix), len(gone) + MAX_EXEMPLARS, descending=True
        )
        return self.window.mails(
            [each for each in sort_keys.ids_of(newest) if each not in gone][:MAX_EXEMPLARS][::-1]
        )
