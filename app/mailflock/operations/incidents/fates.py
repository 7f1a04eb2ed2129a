"""What became of a mail, for each of its recipients."""

from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple

from mailflock.window.batch import LoadedBatch
from mailflock.window.member import Member, mailbox_of
from mailflock.window.records.held import held_records, held_under
from mailflock.window.records.recalls import RECALLS
from mailflock.window.stored import Window

Fate = Literal["delivered", "released", "recalled", "held", "deleted", "deferred", "rejected"]
GOT_IT: tuple[Fate, ...] = ("delivered", "released", "recalled")
_REFUSED: dict[str, Fate] = {"defer": "deferred", "reject": "rejected"}


class Fated(NamedTuple):
    member: Member
    fate: Fate
    """Before any recall."""
    recalled_from: frozenset[str]

    def fate_for(self, recipient: str) -> Fate:
        """The login of a mailbox is its address, or the part before the @."""
        mailbox = mailbox_of(recipient)
        is_recalled = len(self.member.recipients) == 1 or self.recalled_from & {
            mailbox,
            mailbox.partition("@")[0],
        }
        return "recalled" if self.recalled_from and is_recalled else self.fate


def fates_of(window: Window, loaded: LoadedBatch, members: Sequence[Member]) -> Iterator[Fated]:
    held = held_records(window, loaded, [each for each in members if each.action == "hold"])
    with_recalls = [each for each in held_under(loaded) if RECALLS.page(window, each, 1, None).items]
    for member in members:
        fate = _REFUSED.get(member.action, "delivered")
        if member.action == "hold":
            outcome = held[member.id].outcome if member.id in held else None
            # One that left the hold queue in another way may well have been delivered.
            fate = "held" if not outcome else "deleted" if outcome == "deleted" else "released"
        users = (copy.user for each in with_recalls for _, copy in RECALLS.scan(window, each + member.id))
        yield Fated(member, fate, frozenset(users))
