"""Reading a stream and working out a write to it. `Stream.transact` commits that, or starts again.

A transaction reads each thing from the store once, and sees its own writes. So each mail of a group sees
those before it, by the same code as if it came alone, and the store gets one change for all.

Invariants, which `put_batch` keeps:

- A batch goes with its last mail, unless it is pinned or has a merge to finish.
- The index lists a batch under the keys of its exemplars and of its pin, and under no others that vote.
- A pin changes only with its batch's revision, so no writer can miss one.
"""

from collections.abc import Iterable, Sequence
from itertools import filterfalse
from typing import TYPE_CHECKING

from msgspec.structs import replace

from mailflock.engine.batch import Join, LoadedBatch, id_in
from mailflock.engine.member import Member
from mailflock.engine.pin import Pin
from mailflock.kernel import native
from mailflock.store import index, sort_keys
from mailflock.store.backlog import Rank, claim_in, joins_in, packed_claim, packed_joins
from mailflock.store.change import BACKLOG, NO_REVISION, Change, Posting
from mailflock.store.interface import StoredBatch
from mailflock.store.tables import LOANS, PINS, RECALLS_DUE, Due

if TYPE_CHECKING:
    from mailflock.store.stream import Stream


class ConflictError(Exception):
    """A plan has seen that another writer came first, and wants to start again."""


class Transaction:
    def __init__(self, stream: "Stream", attempt: int = 0) -> None:
        self.stream, self.window, self.name, self.attempt = stream, stream.window, stream.name, attempt
        self.now = stream.clock.now()
        self.change = Change()
        self.joined_meanwhile: dict[bytes, int] = {}
        """After the commit, for each batch, how many mails other workers added since it was read."""
        self.has_loans = False
        """It changes a verdict that another stream may have to follow."""
        self._read_postings: dict[bytes, bytes] = {}
        self._postings: dict[bytes, bytes] = {}
        self._applied = 0
        self._peeked: dict[bytes, bytes] = {}
        self._fetched: dict[bytes, bytes] = {}
        self._stored: dict[bytes, StoredBatch] = {}
        self._batches: dict[bytes, LoadedBatch | None] = {}
        self._written: dict[bytes, list[Join] | None] = {}
        """The batches to write, each with its new mails if they are all that has changed."""

    def fetch(self, ballots: Sequence[index.Ballot], record_keys: Sequence[bytes]) -> None:
        """Reads in one trip what a plan is likely to ask for. It must be the plan's first step."""
        self._read_postings, stored, self._fetched = self.window.fetch(ballots, record_keys)
        self._postings = self._read_postings.copy()
        self._take_in(stored)

    def look_up(self, keys: Sequence[bytes]) -> dict[bytes, bytes]:
        known, written = self._postings, self.change.postings
        if self._applied < len(written):
            native.apply_postings(known, written[self._applied :])
            self._applied = len(written)
        if unread := list(filterfalse(known.__contains__, keys)):
            found = self.window.look_up(list(dict.fromkeys(unread)))
            self._read_postings |= found
            if written:
                native.apply_postings(found, written)
            known |= found
        return dict(zip(keys, map(known.__getitem__, keys), strict=True))

    def batches(self, ids: Sequence[bytes]) -> list[LoadedBatch]:
        """Returns those that exist, with the mails in their backlogs counted."""
        if unread := dict.fromkeys(filterfalse(self._batches.__contains__, ids)):
            self._batches |= unread
            self._take_in(self.window.batches(list(unread)))
        return list(filter(None, map(self._batches.__getitem__, ids)))

    def _take_in(self, found: list[StoredBatch]) -> None:
        for stored in found:
            batch, exemplars, backlog, pin = self._stored[stored.batch.id] = stored
            self._batches[batch.id] = LoadedBatch(
                batch.joined_by(joins_in(backlog)) if backlog else batch,
                exemplars,
                PINS.decode(pin) if pin else None,
                self.now,
                claim_in(backlog, self.now) if backlog else 0,
            )

    def mails(self, ids: Sequence[bytes]) -> list[Member]:
        written = self.change.put_mails
        stored = self.window.mails(list(filterfalse(written.__contains__, ids)))
        found = dict(zip(map(id_in, stored), stored, strict=True)) | written
        return list(filter(None, map(found.get, ids)))

    def records(self, keys: Sequence[bytes]) -> list[bytes]:
        return self._records(keys, self.change.expected_records)

    def peek(self, keys: Sequence[bytes]) -> list[bytes]:
        """Returns records as `records` does, but the commit does not depend on their staying as they are."""
        return self._records(keys, self._peeked)

    def _records(self, keys: Sequence[bytes], read: dict[bytes, bytes]) -> list[bytes]:
        written = self.change.records
        if unread := [key for key in keys if key not in read and key not in written]:
            is_fetched = all(map(self._fetched.__contains__, unread))
            found = map(self._fetched.__getitem__, unread) if is_fetched else self.window.records(unread)
            read.update(zip(unread, found, strict=True))
        return [written[key] if key in written else read[key] for key in keys]

    def with_witnessed(self, loaded: LoadedBatch) -> LoadedBatch:
        """Returns a batch with the mails that its witnesses name, as far as they are still in it."""
        mails = self.mails(list({each.mail_id for each in loaded.batch.witnesses.values()}))
        return loaded._replace(witnessed={each.id: each for each in mails if each.batch_id in loaded.ids})

    def expect_postings(self, keys: Iterable[bytes]) -> None:
        """Makes the commit fail if the ids under these keys have changed since they were looked up."""
        for key in keys:
            self.change.expected_postings[key] = self._read_postings[key]

    def put_batch(self, after: LoadedBatch, join: Join | None = None) -> None:
        """Writes a batch that is new or was read here. A `join` says that this mail is the only change."""
        key = after.batch.id
        before = self._batches.get(key)
        joins = self._written.get(key, [])
        self._written[key] = [*joins, join] if join and joins is not None else None
        self._batches[key] = after
        if after.batch.exemplars != (before.batch.exemplars if before else ()):
            self._index_exemplars(after, before.exemplars if before else [])
        if after.pin is not (pin := before.pin if before else None):
            self._index_pin(key, pin, after.pin)
            if self.stream.lend and ((pin and pin.verdict) or (after.verdict and after.verdict.rule)):
                LOANS.add(self, key, after.batch.state)
                self.has_loans = True
            if after.verdict and after.verdict.recall:
                RECALLS_DUE.put(self, key, Due(self.now))

    def commit(self) -> bool:
        """Applies all that was written, and says whether it could. It can only be called once."""
        change = self.change
        for key, joins in self._written.items():
            self._write_batch(key, joins)
        if not (change.records or change.entries or change.drop_mails or change.postings or self._written):
            return True
        if not (committed := self.window.commit(change)):
            return False
        self.stream.known_mails = committed.mails
        for batch, backlog in committed.behind:
            ours = self.batches([batch.id])[0].batch.size
            self.joined_meanwhile[batch.id] = batch.size + len(joins_in(backlog)) - ours
        return True

    def claim_lost_batches(self, rank: Rank) -> None:
        """After a failed commit, asks mail to leave the batches alone that it had changed meanwhile."""
        seen = self.change.expected_revisions
        now = [each.batch for each in self.window.batches(list(seen))]
        if lost := [each.id for each in now if each.exemplars and each.revision != seen[each.id]]:
            claims = dict.fromkeys(lost, packed_claim(rank, self.stream.now))
            self.window.commit(Change(dict.fromkeys(lost, NO_REVISION), or_backlog=claims))

    def was_overtaken(self) -> bool:
        """Says whether a batch that was read here has since been edited, or has gone."""
        now = {each.batch.id: each.batch.edits for each in self.window.batches(list(self._stored))}
        return any(now.get(key) != each.batch.edits for key, each in self._stored.items())

    def _write_batch(self, key: bytes, joins: list[Join] | None) -> None:
        """Takes in the backlog that was read. Mail that joins meanwhile is left for the next writer."""
        change, loaded, read = self.change, self._batches[key], self._stored.get(key)
        assert loaded
        after, revision, backlog = (
            loaded.batch,
            read.batch.revision if read else 0,
            read.backlog if read else b"",
        )
        change.expected_revisions[key] = NO_REVISION if joins and loaded.claim else revision
        change.settled[key] = len(backlog)
        if joins:
            change.or_backlog[key] = packed_joins(joins)
        if not after.merging and (after.in_window <= 0 or not after.exemplars):
            # Mail that joined meanwhile would be left in a batch without exemplars, or in none.
            change.expected_records[BACKLOG + key] = backlog
        if after.in_window or after.pinned or after.merging:
            change.put_batches[key] = replace(after, revision=revision + 1)
        elif read:
            change.drop_batches.append(key)
        self._relist(sort_keys.batch_entries(read.batch) if read else set(), sort_keys.batch_entries(after))

    def _index_exemplars(self, after: LoadedBatch, before: list[Member]) -> None:
        key, postings = after.batch.id, self.change.postings
        known = dict(zip(map(id_in, before), before, strict=True))
        for each in after.exemplars:
            if not known.pop(each.id, None):
                postings.append(Posting(each.fingerprint.keys, key, index.BATCHES_PER_KEY))
        if known:
            postings.append(
                Posting(set(index.keys_of(known.values())).difference(index.keys_of(after.exemplars)), key, 0)
            )

    def _index_pin(self, key: bytes, before: Pin | None, after: Pin | None) -> None:
        old, new = (
            set(map(index.pinned_key, index.keys_of(pin.members if pin else ()))) for pin in (before, after)
        )
        self.change.postings += [Posting(old - new, key, 0), Posting(new, key, index.PINS_PER_KEY)]
        self._relist(sort_keys.pin_entries(key, before), sort_keys.pin_entries(key, after))
        PINS.write(self, key, before, after)

    def _relist(self, before: set[bytes], after: set[bytes]) -> None:
        self.change.entries |= dict.fromkeys(before - after, False) | dict.fromkeys(after - before, True)
