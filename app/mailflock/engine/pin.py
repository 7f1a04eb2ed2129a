"""What was said about a batch, with frozen copies of the mails that it was said of."""

from collections.abc import Callable, Iterable, Sequence
from itertools import chain

import msgspec
from msgspec.structs import replace

from mailflock.engine.member import Action, Member
from mailflock.errors import InputError

# Each mail that comes near a pinned batch is scored against all its mails, so past this the groups shrink.
USUALLY_PINNED = 64
# But never to fewer, or a campaign would go free.
_LEAST_IN_GROUP = 8
MOST_PINNED = 1000


class Verdict(msgspec.Struct, frozen=True):
    action: Action
    time: float
    by: str
    note: str = ""
    expires: float | None = None
    froze: tuple[bytes, ...] = ()
    """The mails that were pinned for it, which an undo takes out again."""
    rule: str = ""
    """The rule that gave it, if no person did."""
    whole_template: bool = False
    """It was given to reach every mail that scores well enough, whatever that says."""

    def stands_at(self, now: float) -> bool:
        return self.expires is None or now < self.expires


class Pin(msgspec.Struct, frozen=True):
    """Keeps a batch known after its mail has left the window, for a verdict or a correction."""

    groups: tuple[tuple[Member, ...], ...] = ()
    """Each is scored on its own, so that a merged batch need not resemble the one that it joined."""
    verdict: Verdict | None = None
    corrected: bool = False
    """A merge, split or confirmation names the batch, so the pin stays when its verdict goes."""
    merged: tuple[bytes, ...] = ()
    """The batches that were merged into this one."""
    lingers: float | None = None
    """Until when it stays after its verdict was taken away, so that this can be undone."""
    is_borrowed: bool = False
    """Its mails are those of a batch in another stream, whose verdict covers this one too."""

    @property
    def members(self) -> list[Member]:
        return list(chain.from_iterable(self.groups))

    def including(self, members: Iterable[Member]) -> "Pin":
        """Returns the pin with one more group, of the mails that it lacks. The largest groups make room."""
        known = {member.id for member in self.members}
        groups = [*map(list, self.groups), [each.frozen() for each in members if each.id not in known]]
        for _ in range(sum(map(len, groups)) - USUALLY_PINNED):
            if len(largest := max(groups, key=len)) > _LEAST_IN_GROUP:
                largest.pop(0)
        return replace(self, groups=tuple(tuple(group) for group in groups if group))

    def without(self, is_gone: Callable[[Member], bool]) -> "Pin":
        groups = (tuple(each for each in group if not is_gone(each)) for group in self.groups)
        return replace(self, groups=tuple(filter(None, groups)))

    def within_bounds(self) -> "Pin":
        """Returns the pin, or raises `InputError` if it has too many mails."""
        if len(self.members) > MOST_PINNED:
            raise InputError(
                f"a batch is known by at most {MOST_PINNED:,} saved mails, and this would pass that"
            )
        return self


def pin_with(verdict: Verdict, pin: Pin | None, exemplars: Sequence[Member]) -> Pin:
    """Returns the pin that a batch has once it is given a verdict, which freezes its present exemplars."""
    if not pin or (pin.lingers and not (pin.corrected or pin.is_borrowed) and exemplars):
        pin = Pin()
    known = {each.id for each in pin.members}
    froze = tuple(each.id for each in exemplars if known and each.id not in known)
    return replace(pin.including(exemplars), verdict=replace(verdict, froze=froze), lingers=None)
