"""The records of held mail, which outlast the window. The mail server has the mail itself."""

from collections import Counter
from collections.abc import Sequence
from typing import Literal

import msgspec
from msgspec.structs import replace

from mailflock.engine.batch import LoadedBatch
from mailflock.engine.ids import ID_BYTES
from mailflock.engine.member import Member, addressee_keys
from mailflock.features.audit.trail import Author
from mailflock.reading.digests import concealed, digest
from mailflock.store.queries import ids_of_batch
from mailflock.store.sort_keys import position_of, time_key
from mailflock.store.stream import Stream
from mailflock.store.tables import Page, Source, Table, concealing, most_records
from mailflock.store.transaction import Transaction

Settlement = Literal["released", "deleted", "gone"]
_MOST_RECIPIENTS = 50


class Held(msgspec.Struct, frozen=True):
    queue_id: str
    server: str
    reason: str
    time: float
    sender: str = ""
    recipients: tuple[str, ...] = ()
    subject: str = ""
    mail_from: str = ""
    user: str = ""
    outcome: Settlement | None = None
    """It is None while the mail is held, as far as is known."""
    mail: Member | None = None
    """This is what a release goes by, also after the mail has left the window. It has no text."""
    more_recipients: int = 0
    """The mail has this many besides those that are listed."""
    found: float = 0
    """When an agent found it in the queue without a record. The record then ages from that time."""
    is_shared: bool = False
    """It is also to other customers, each of whom has a record of it."""

    def involves(self, address: str) -> bool:
        named = self.sender, self.mail_from, self.user, *self.recipients
        return not {address, concealed(address)}.isdisjoint(named) or bool(
            self.mail and self.mail.involves(address)
        )

    def erased(self) -> "Held":
        """Returns the record without addresses and subject. The mail is still queued, so its id stays."""
        return replace(self, sender="", recipients=(), subject="", mail_from="", user="", mail=None)


BY_BATCH, BY_AGE, _BY_QUEUE_ID, FOUND = b"b", b"a", b"q", b"f"
"""These name three lists of the mail that is still held, and one of all that an agent has found."""


def _places(held: Held) -> list[bytes]:
    waiting = [] if held.outcome else [BY_BATCH, BY_AGE + time_key(held.time), _same_queue_id(held)]
    return [*waiting, FOUND] if held.found else waiting


def _same_queue_id(held: Held) -> bytes:
    return _BY_QUEUE_ID + digest(held.queue_id, 8)


HELD = Table(
    "held",
    Held,
    dated=lambda held: max(held.time, held.found),
    most=most_records,
    without_text=concealing("sender", "recipients", "mail_from", "user", texts=["subject"]),
    listed=_places,
)
"""By the id that its batch had then, its arrival, the mail and its queue id."""


def add_held(tx: Transaction, member: Member, found: float = 0) -> None:
    about = member.sender, member.recipients[:_MOST_RECIPIENTS], member.fingerprint.subject, member.mail_from
    held = Held(member.queue_id, member.server, member.reason, member.arrival / 1e6, *about, member.user)
    more = len(member.recipients) - len(held.recipients)
    # Whoever the mail is to can trace it, also after it has left the window.
    unlisted = member.other_addressees + addressee_keys(member.recipients[_MOST_RECIPIENTS:])
    kept = replace(kept_of(member), other_addressees=unlisted)
    held = replace(held, mail=kept, more_recipients=more, found=found, is_shared=member.is_shared)
    HELD.add(tx, _key(member.batch_id, member), held)


def drop_held(tx: Transaction, member: Member) -> None:
    """Removes the record of a hold that the mail server never carried out."""
    HELD.put(tx, _key(member.batch_id, member), None)


def kept_of(member: Member) -> Member:
    """Returns as much of a mail as it takes to ask later whether a verdict reaches it, and to know it."""
    fingerprint = member.fingerprint._replace(packed_keys=b"")
    kept = Member(member.id, member.arrival, member.time, fingerprint, member.sender)
    names = ("marks", "standing", "is_flagged", "is_trapped", "message_id", "body_digest")
    return replace(kept, **{name: getattr(member, name) for name in names}).without_text()


def held_records(source: Source, ids: Sequence[bytes], members: Sequence[Member]) -> dict[bytes, Held]:
    """Returns the records of these mails of one batch. `ids` are all that the batch has had."""
    return HELD.get_all(source, [_key(each, member) for each in ids for member in members])


def also_held(stream: Stream, held: Held) -> dict[bytes, Held]:
    """Returns the records by which a stream still lists the queue id of another stream's held mail."""
    return {key: each for page in HELD.list_pages(stream, _same_queue_id(held)) for key, each in page}


def move_held(tx: Transaction, member: Member, source: LoadedBatch, batch_id: bytes) -> None:
    for each in source.ids:
        HELD.move_all(tx, each + position_of(member), batch_id)


def mail_in(key: bytes) -> bytes:
    return key[ID_BYTES + 8 : 2 * ID_BYTES + 8]


def still_held(
    stream: Stream, batch_id: bytes | None, limit: int, cursor: bytes | None
) -> Page[tuple[bytes, Held]]:
    """Returns a page by batch, and then in order of arrival."""
    found, after = list[tuple[bytes, Held]](), cursor or b""
    for prefix in sorted(ids_of_batch(stream, batch_id)) if batch_id else [b""]:
        if len(found) <= limit and after[: len(prefix)] <= prefix:
            # In the list, a key is followed by its length.
            rest = after[len(prefix) :] + b"\xff" if after and after.startswith(prefix) else None
            found += HELD.list_page(stream, BY_BATCH + prefix, limit + 1 - len(found), rest).items
    return Page(found[:limit], found[limit - 1][0] if len(found) > limit else None)


def count_held(stream: Stream, batch_id: bytes) -> int:
    return sum(HELD.list_count(stream, BY_BATCH + each) for each in ids_of_batch(stream, batch_id))


def still_held_in(
    streams: Sequence[Stream], batch_id: bytes | None, limit: int, cursor: bytes | None
) -> Page[tuple[bytes, Held, str]]:
    """Returns a page of one stream after another. A cursor starts with the number of its stream."""
    first, after = (int.from_bytes(cursor[:2]), cursor[2:]) if cursor else (0, None)
    found: list[tuple[bytes, Held, str]] = []
    for number, stream in list(enumerate(streams))[first:]:
        page = still_held(stream, batch_id, limit - len(found), after if number == first else None)
        found += [(*each, stream.name) for each in page.items]
        if page.cursor:
            return Page(found, number.to_bytes(2) + page.cursor)
        if len(found) == limit and number + 1 < len(streams):
            return Page(found, (number + 1).to_bytes(2))
    return Page(found, None)


def settle(tx: Transaction, keys: Sequence[bytes], outcome: Settlement, author: Author) -> int:
    """Notes what was done with held mails in the queue, and returns how many of them were held until now."""
    waiting = {key: held for key, held in HELD.get_all(tx, keys).items() if not held.outcome}
    for key, held in waiting.items():
        HELD.put(tx, key, replace(held, outcome=outcome))
    if outcome != "gone":
        for batch_id, mails in Counter(key[:ID_BYTES] for key in waiting).items():
            author.sign(tx, outcome, batch_id, mails=mails)
    return len(waiting)


def _key(batch_id: bytes, member: Member) -> bytes:
    return batch_id + position_of(member) + digest(member.queue_id, 4)
