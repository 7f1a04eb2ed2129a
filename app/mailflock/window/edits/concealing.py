"""Taking text out of what is stored, after a setting has come to forbid it."""

from collections.abc import Sequence

from msgspec.structs import replace

from mailflock.store.change import Change
from mailflock.window import changes
from mailflock.window.batch import LoadedBatch
from mailflock.window.member import Member
from mailflock.window.records.excerpts import EXCERPTS
from mailflock.window.records.pinned_batches import PINS


def concealing(groups: Sequence[tuple[LoadedBatch, list[Member]]], *, keep_text: bool) -> Change:
    """Each batch, with some of its mails. Excerpts and link domains always go."""
    change = Change()
    for loaded, members in groups:
        for member in members:
            after = replace(member, link_domains=()) if keep_text else member.without_text()
            if after != member:
                changes.add_replacing(change, member, after)
        for mail_id in loaded.batch.excerpted:
            EXCERPTS.drop(change, mail_id)
        if loaded.pin and not keep_text:
            frozen = tuple(tuple(map(Member.without_text, group)) for group in loaded.pin.groups)
            PINS.put(change, loaded.batch.id, replace(loaded.pin, groups=frozen))
        subjects = loaded.batch.subjects if keep_text else {}
        changes.replace_batch(
            change, loaded, replace(loaded.batch, excerpted=(), link_domains=(), subjects=subjects)
        )
    return change
