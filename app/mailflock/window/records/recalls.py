"""The delivered copies that were moved to Junk, with what it takes to move them back."""

import msgspec

from mailflock.store.change import Change
from mailflock.store.items import ID_BYTES
from mailflock.window.batch import LoadedBatch
from mailflock.window.member import Member, digest
from mailflock.window.records.held import held_under
from mailflock.window.records.records import Records
from mailflock.window.stored import Window


class Recalled(msgspec.Struct, frozen=True):
    mail_id: bytes
    user: str
    guid: str
    """Dovecot's own id of the copy."""
    mailbox: str
    """Where it was."""
    junk: str
    time: float
    expires: float

    def key(self, batch_id: bytes) -> bytes:
        return batch_id + self.mail_id + digest(repr((self.user, self.guid, self.mailbox)), 8)


RECALLS = Records("recall", Recalled)
"""By batch, mail and copy. Like held mail, a copy stays under the id that its batch had then."""


def move_recalls(
    window: Window, change: Change, member: Member, source: LoadedBatch, batch_id: bytes
) -> None:
    for each in held_under(source):
        for key, recalled in RECALLS.scan(window, each + member.id):
            RECALLS.drop(change, key)
            RECALLS.put(change, batch_id + key[ID_BYTES:], recalled, recalled.expires)
