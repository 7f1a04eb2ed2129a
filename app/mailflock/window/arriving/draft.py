"""The window as it will be once a group of mails has entered, before any of that is stored.

It reads from the store only what it has not read yet, and it keeps commits to itself. So each mail sees those
before it, by the same code as if it came alone, and the store gets one change for all.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import NoReturn, TypeVar, cast

from mailflock.store.change import Change, Posting
from mailflock.store.interface import Committed
from mailflock.store.postings import posted
from mailflock.window.backlog import claims_in
from mailflock.window.batch import Batch
from mailflock.window.index import Keys
from mailflock.window.member import Member
from mailflock.window.records.pinned_batches import PINS
from mailflock.window.stored import Window

Value = TypeVar("Value")
Stored = tuple[Batch, list[Member], bytes]

_TAKEN: Committed[Batch] = Committed(0, [])


class Draft:
    def __init__(self, window: Window) -> None:
        self._window = window
        # As they were read, and as the draft has changed them.
        self._read_postings: dict[bytes, bytes] = {}
        self._read_records: dict[bytes, bytes] = {}
        self._postings: dict[bytes, bytes] = {}
        self._batches: dict[bytes, Stored | None] = {}
        self._mails: dict[bytes, Member | None] = {}
        # What is to be written.
        self._change = Change()
        self._unapplied: defaultdict[bytes, list[Posting]] = defaultdict(list)
        self._put_mails: dict[bytes, Member] = {}
        self._put_batches: dict[bytes, Batch] = {}
        self._is_entry_put: dict[bytes, bool] = {}

    def fetch_for(self, mails: Sequence[Keys]) -> None:
        """In three trips, all that these mails are likely to ask for."""
        found = self.look_up([key for each in mails for key in each.all()])
        near = self.batches(list({batch_id: None for each in mails for batch_id in each.voted(found)}))
        PINS.fetch(self, [batch.id for batch, _, _ in near if batch.pinned])

    def look_up(self, keys: Sequence[bytes]) -> dict[bytes, bytes]:
        postings = self._postings
        if unread := [key for key in keys if key not in postings]:
            found = self._window.look_up(list(dict.fromkeys(unread)))
            self._read_postings |= found
            postings |= found
            for key in self._unapplied.keys() & found.keys():
                self._post(self._unapplied.pop(key))
        return {key: postings[key] for key in keys}

    def batches(self, ids: Sequence[bytes]) -> list[Stored]:
        return _through(self._batches, ids, self._read_batches)

    def mails(self, ids: Sequence[bytes]) -> list[Member]:
        return _through(
            self._mails, ids, lambda unread: {each.id: each for each in self._window.mails(unread)}
        )

    def records(self, keys: Sequence[bytes]) -> list[bytes]:
        read, written = self._read_records, self._change.put_records
        if unread := [key for key in keys if key not in read and key not in written]:
            read.update(zip(unread, self._window.records(unread), strict=True))
        return [written[key] if key in written else read[key] for key in keys]

    def commit(self, change: Change) -> Committed[Batch]:
        """Never in conflict. The store is asked to expect what was read from it."""
        whole = self._change
        for key in change.expected_postings:
            whole.expected_postings[key] = self._read_postings[key]
        for key, seen in change.expected_records.items():
            if key not in whole.put_records:
                whole.expected_records.setdefault(key, seen)
        whole.put_records |= change.put_records
        self._is_entry_put |= dict.fromkeys(change.drop_entries, False) | dict.fromkeys(
            change.put_entries, True
        )
        whole.postings += change.postings
        self._post(change.postings)
        for mail_id in change.drop_mails:
            if not self._put_mails.pop(mail_id, None):
                whole.drop_mails.append(mail_id)
        for member in change.put_mails:
            self._mails[member.id] = self._put_mails[member.id] = cast(Member, member)
        for batch in change.put_batches:
            self._put_batch(cast(Batch, batch), change)
        return _TAKEN

    def change(self) -> Change | None:
        """All its commits as one, if there were any."""
        whole, entries = self._change, self._is_entry_put.items()
        whole.put_mails, whole.put_batches = [*self._put_mails.values()], [*self._put_batches.values()]
        whole.put_entries = [entry for entry, is_put in entries if is_put]
        whole.drop_entries = [entry for entry, is_put in entries if not is_put]
        return whole if whole.put_mails or whole.put_records else None

    def size_of(self, batch_id: bytes) -> int:
        return self.batches([batch_id])[0][0].size

    def _unknown(self, *_: object, **__: object) -> NoReturn:
        raise NotImplementedError("no mail asks for this on its way in")

    page = count_between = counts = check_writable = resize = _unknown

    def _read_batches(self, ids: list[bytes]) -> dict[bytes, Stored]:
        found = {each[0].id: each for each in self._window.batches(ids)}
        for _, exemplars, _ in found.values():
            self._mails |= {each.id: each for each in exemplars if not self._mails.get(each.id)}
        return found

    def _post(self, updates: Iterable[Posting]) -> None:
        postings = self._postings
        for update in updates:
            key, each, keep = update
            if key in postings:
                postings[key] = posted(postings[key], each, keep)
            else:
                self._unapplied[key].append(update)

    def _put_batch(self, batch: Batch, change: Change) -> None:
        """Its mails can go to the backlog only if each of them can."""
        whole, key, before = self._change, batch.id, self._batches.get(batch.id)
        if key not in self._put_batches:
            whole.expected_revisions[key] = change.expected_revisions[key]
            if key in change.settled:
                whole.settled[key] = change.settled[key]
            whole.or_backlog[key] = b""
        if key in whole.or_backlog and key in change.or_backlog:
            whole.or_backlog[key] += change.or_backlog[key]
        else:
            whole.or_backlog.pop(key, None)
        self._put_batches[key] = batch
        self._batches[key] = (batch, self.mails(batch.exemplars), claims_in(before[2]) if before else b"")


def _through(
    known: dict[bytes, Value | None],
    ids: Sequence[bytes],
    read: Callable[[list[bytes]], Mapping[bytes, Value]],
) -> list[Value]:
    if unread := [each for each in ids if each not in known]:
        known |= dict.fromkeys(unread) | dict(read(unread))
    return list(filter(None, map(known.__getitem__, ids)))
