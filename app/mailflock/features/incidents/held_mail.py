"""The records of held mail, which outlast the window. The mail server has the mail itself."""

from collections import Counter
from collections.abc import Sequence
from typing import Literal

import msgspec
from msgspec.structs import replace

from mailflock.engine.batch import LoadedBatch
from mailflock.engine.ids import ID_BYTES
from mailflock.engine.member import Member
from mailflock.features.audit.trail import Author
from mailflock.reading.digests import concealed, digest
from mailflock.store.queries import ids_of_batch
from mailflock.store.sort_keys import position_of
from mailflock.store.stream import Stream
from mailflock.store.tables import Page, Table, by_time, concealing, most_records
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

    def involves(self, address: str) -> bool:
        named = self.sender, self.mail_from, self.user, *self.recipients
        return not {address, concealed(address)}.isdisjoint(named) or bool(
            self.mail and self.mail.involves(address)
        )

    def erased(self) -> "Held":
        """Returns the record without addresses and subject. The mail is still queued, so its id stays."""
        return replace(self, sender="", recipients=(), subject="", mail_from="", user="", mail=None)


HELD = Table(
    "held",
    Held,
    dated=by_time,
    most=most_records,
    without_text=concealing("sender", "recipients", "mail_from", "user", texts=["subject"]),
)
"""By the id that its batch had then, its arrival, the mail and its queue id."""


def add_held(tx: Transaction, member: Member) -> None:
    about = member.sender, member.recipients[:_MOST_RECIPIENTS], member.fingerprint.subject, member.mail_from
    held = Held(member.queue_id, member.server, member.reason, member.arrival / 1e6, *about, member.user)
    more = len(member.recipients) - len(held.recipients)
    HELD.add(tx, _key(member.batch_id, member), replace(held, mail=kept_of(member), more_recipients=more))


def drop_held(tx: Transaction, member: Member) -> None:
    """Removes the record of a hold that the mail server never carried out."""
    HELD.put(tx, _key(member.batch_id, member), None)


def kept_of(member: Member) -> Member:
    """Returns as much of a mail as it takes to ask later whether a verdict reaches it."""
    fingerprint = member.fingerprint._replace(packed_keys=b"")
    kept = Member(member.id, member.arrival, member.time, fingerprint, member.sender)
    found = {name: getattr(member, name) for name in ("marks", "standing", "is_flagged", "is_trapped")}
    return replace(kept, **found).without_text()


def held_records(stream: Stream, loaded: LoadedBatch, members: Sequence[Member]) -> dict[bytes, Held]:
    """Returns the records of these mails, by the mail's id."""
    found = HELD.get_all(stream, [_key(each, member) for each in loaded.ids for member in members])
    return {mail_in(key): held for key, held in found.items()}


def move_held(tx: Transaction, member: Member, source: LoadedBatch, batch_id: bytes) -> None:
    for each in source.ids:
        HELD.move_all(tx, each + position_of(member), batch_id)


def mail_in(key: bytes) -> bytes:
    return key[ID_BYTES + 8 : 2 * ID_BYTES + 8]


def still_held(
    stream: Stream, batch_id: bytes | None, limit: int, cursor: bytes | None
) -> Page[tuple[bytes, Held]]:
    """Returns a page by batch, and then in order of arrival. It may be short and still not be the last."""
    found, after = list[tuple[bytes, Held]](), cursor or b""
    for prefix in sorted(ids_of_batch(stream, batch_id)) if batch_id else [b""]:
        if len(found) < limit and after[: len(prefix)] <= prefix:
            rest = after[len(prefix) :] if after.startswith(prefix) else None
            found += HELD.page(stream, prefix, limit - len(found), rest).items
    return Page(
        [each for each in found if not each[1].outcome], found[-1][0] if len(found) == limit else None
    )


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
    return Page(found, None)


def settle(stream: Stream, keys: Sequence[bytes], outcome: Settlement, author: Author) -> int:
    """Notes what was done with held mails in the queue, and returns how many of them were held until now."""

    def plan(tx: Transaction) -> int:
        waiting = {key: held for key, held in HELD.get_all(tx, keys).items() if not held.outcome}
        for key, held in waiting.items():
            HELD.put(tx, key, replace(held, outcome=outcome))
        if outcome != "gone":
            for batch_id, mails in Counter(key[:ID_BYTES] for key in waiting).items():
                author.sign(tx, outcome, batch_id, mails=mails)
        return len(waiting)

    return stream.transact(plan)


def _key(batch_id: bytes, member: Member) -> bytes:
    return batch_id + position_of(member) + digest(member.queue_id, 4)
