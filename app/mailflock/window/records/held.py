"""What is kept of held mail, which outlasts the window as the mail does."""

from collections.abc import Sequence
from typing import Literal

import msgspec
from msgspec.structs import replace

from mailflock.store.change import Change
from mailflock.store.items import ID_BYTES
from mailflock.window import sort_keys
from mailflock.window.batch import LoadedBatch
from mailflock.window.member import Member, concealed, digest
from mailflock.window.records.records import Page, Records, time_key
from mailflock.window.stored import Window

Outcome = Literal["released", "deleted", "gone"]
_MOST_RECIPIENTS = 50


class Held(msgspec.Struct, frozen=True):
    queue_id: str
    server: str
    reason: str
    time: float
    expires: float
    sender: str = ""
    recipients: tuple[str, ...] = ()
    subject: str = ""
    mail_from: str = ""
    user: str = ""
    outcome: Outcome | None = None
    """None while it is held, as far as is known."""

    def involves(self, address: str) -> bool:
        return not {address, concealed(address)}.isdisjoint(
            (self.sender, self.mail_from, self.user, *self.recipients)
        )

    def erased(self) -> "Held":
        """The mail is still in the queue, so its id must stay."""
        return replace(self, sender="", recipients=(), subject="", mail_from="", user="")


HELD = Records("held", Held)
"""By batch, arrival, mail and queue id."""


def add_held(change: Change, member: Member, record_age: float) -> None:
    now = member.arrival / 1e6
    about = (
        member.sender,
        member.recipients[:_MOST_RECIPIENTS],
        member.fingerprint.subject,
        member.mail_from,
        member.user,
    )
    held = Held(member.queue_id, member.server, member.reason, now, now + record_age, *about)
    HELD.put(change, _key(member.batch_id, member), held, held.expires)


def held_records(window: Window, loaded: LoadedBatch, members: Sequence[Member]) -> dict[bytes, Held]:
    """By mail."""
    found = HELD.get_all(window, [_key(each, member) for each in held_under(loaded) for member in members])
    return {mail_in(key): held for key, held in found.items()}


def move_held(window: Window, change: Change, member: Member, source: LoadedBatch, batch_id: bytes) -> None:
    for each in held_under(source):
        for key, held in HELD.scan(window, each + _of_mail(member)):
            HELD.cancel_expiry(change, key, held.expires)
            HELD.drop(change, key)
            HELD.put(change, batch_id + key[ID_BYTES:], held, held.expires)


def batches_with_held_mail(window: Window, limit: int, cursor: bytes | None) -> Page[tuple[bytes, Held]]:
    """Each with the first of its mails that was held, whether or not the window still has it."""
    found: list[tuple[bytes, Held]] = []
    while len(found) < limit:
        page = HELD.page(window, b"", 1, cursor and sort_keys.end_of(cursor))
        if not page.items:
            return Page(found, None)
        cursor = page.items[0][0][:ID_BYTES]
        found.append((cursor, page.items[0][1]))
    return Page(found, cursor)


def held_under(loaded: LoadedBatch) -> list[bytes]:
    """Held mail stays under the id that its batch had then."""
    return [loaded.batch.id, *(loaded.pin.merged if loaded.pin else ())]


def mail_in(key: bytes) -> bytes:
    return key[ID_BYTES + 8 : 2 * ID_BYTES + 8]


def _key(batch_id: bytes, member: Member) -> bytes:
    return batch_id + _of_mail(member) + digest(member.queue_id, 4)


def _of_mail(member: Member) -> bytes:
    return time_key(member.arrival / 1e6) + member.id
