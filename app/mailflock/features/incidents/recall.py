"""Which mails a recall may move to Junk, and the record of the copies that it has moved."""

from collections.abc import Sequence
from functools import cache

import msgspec
from msgspec.structs import replace

from mailflock.engine.batch import LoadedBatch
from mailflock.engine.exemptions import FROM_VERDICTS
from mailflock.engine.ids import ID_BYTES
from mailflock.engine.member import Member
from mailflock.engine.model import Model
from mailflock.errors import InputError
from mailflock.features.audit.trail import Author
from mailflock.features.incidents.held_mail import kept_of
from mailflock.features.verdicts.preview import Rehearsal
from mailflock.reading.digests import digest
from mailflock.store.queries import find_mails, ids_of_batch
from mailflock.store.stream import Stream
from mailflock.store.tables import Table, by_time, concealing, most_records
from mailflock.store.transaction import Transaction


class Recalled(msgspec.Struct, frozen=True):
    """A delivered copy that was moved to Junk, with what it takes to move it back."""

    mail_id: bytes
    user: str
    guid: str
    """Dovecot's own id of the copy."""
    mailbox: str
    """Where it was."""
    junk: str
    time: float
    mail: Member | None = None
    """This is what an undo goes by, also after the mail has left the window. It has no text."""
    host: str = ""
    """It is empty if the copy was noted through the API, and may then be on any."""

    def key(self, batch_id: bytes) -> bytes:
        return batch_id + self.mail_id + digest(repr((self.user, self.guid, self.mailbox)), 8)


RECALLS = Table(
    "recall", Recalled, dated=by_time, most=most_records, without_text=concealing("user", texts=["mailbox"])
)
"""By the id that its batch had then, the mail and the copy."""


def recallable(
    members: Sequence[Member], loaded: LoadedBatch, stream: Stream, model: Model, margin: float
) -> list[Member]:
    """Returns the accepted mails that the verdict would reach, and that no spared mail could be taken for."""
    if not loaded.holds_back:
        raise InputError("a recall moves what the verdict reaches; first hold or reject the batch")

    @cache
    def spared_bodies(message_id: str) -> set[tuple[str, int]]:
        named = find_mails(stream, message_id, "") if message_id else []
        spared = (
            each for each in named if each.exemption in FROM_VERDICTS or each.batch_id not in loaded.ids
        )
        return {(each.sender, each.body_digest) for each in spared}

    accepted = (each for each in members if (each.was_accepted or each.former_queue_id) and each.body_digest)
    reached = filter(Rehearsal.of(loaded, stream, model, margin).is_reached, accepted)
    return [each for each in reached if (each.sender, each.body_digest) not in spared_bodies(each.message_id)]


def recalled_in(stream: Stream, batch_id: bytes, mail_id: bytes = b"") -> dict[bytes, Recalled]:
    """Returns a batch's moved copies, also after it has left the window, so that a recall can be undone."""
    ids = ids_of_batch(stream, batch_id)
    return {key: copy for each in ids for key, copy in RECALLS.scan(stream, each + mail_id)}


def count_recalled(stream: Stream, ids: Sequence[bytes]) -> int:
    """Returns how many copies are in Junk. `ids` are all that their batch has had."""
    return sum(RECALLS.count(stream, each) for each in ids)


def note_recalled(tx: Transaction, batch_id: bytes, copies: Sequence[Recalled], author: Author) -> int:
    """Notes copies that are being moved, and returns how many of them are new."""
    ids = ids_of_batch(tx, batch_id)
    noted = {key[ID_BYTES:] for key in _noted(tx, ids, copies)}
    new = {each.key(ids[0]): each for each in copies if each.key(b"") not in noted}
    mails = {each.id: kept_of(each) for each in tx.mails([copy.mail_id for copy in new.values()])}
    for key, copy in new.items():
        RECALLS.put(tx, key, replace(copy, mail=mails.get(copy.mail_id)))
    return author.sign(tx, "recalled", ids[0], mails=len(new)).mails if new else 0


def note_restored(tx: Transaction, batch_id: bytes, copies: Sequence[Recalled], author: Author) -> int:
    """Notes copies that are back where they were, and returns how many of them had been recalled."""
    ids = ids_of_batch(tx, batch_id)
    for key in (noted := _noted(tx, ids, copies)):
        RECALLS.put(tx, key, None)
    return author.sign(tx, "restored", ids[0], mails=len(noted)).mails if noted else 0


def note_lost(tx: Transaction, batch_id: bytes, copies: Sequence[Recalled], _: Author) -> int:
    """Notes copies that their users have taken out of Junk. Only the host that moved one can know that."""
    noted = _noted(tx, ids_of_batch(tx, batch_id), copies)
    lost = [key for key, copy in noted.items() if copy.host == copies[0].host]
    for key in lost:
        RECALLS.put(tx, key, None)
    return len(lost)


def move_recalls(tx: Transaction, member: Member, source: LoadedBatch, batch_id: bytes) -> None:
    for each in source.ids:
        RECALLS.move_all(tx, each + member.id, batch_id)


def _noted(tx: Transaction, ids: list[bytes], copies: Sequence[Recalled]) -> dict[bytes, Recalled]:
    return RECALLS.get_all(tx, [copy.key(each) for each in ids for copy in copies])
