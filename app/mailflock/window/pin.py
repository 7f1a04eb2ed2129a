"""What an operator has said about a batch, with the frozen exemplars that it was said of."""

from collections.abc import Callable, Iterable

import msgspec
from msgspec.structs import replace

from mailflock.errors import InputError
from mailflock.window.member import Action, Member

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
    """The one that gave it, if no person did."""

    def stands_at(self, now: float) -> bool:
        return self.expires is None or now < self.expires


class Pin(msgspec.Struct, frozen=True):
    groups: tuple[tuple[Member, ...], ...] = ()
    """Each is scored on its own, so that a merged batch need not resemble the one that it joined."""
    verdict: Verdict | None = None
    corrected: bool = False
    """Then the pin stays when its verdict goes."""
    merged: tuple[bytes, ...] = ()
    """The batches that were merged into this one."""
    lingers: float | None = None
    """Until when it stays after its verdict was taken away, so that this can be undone."""
    is_borrowed: bool = False
    """Its mails are those of a batch in another stream, whose verdict covers this one too."""

    @property
    def members(self) -> list[Member]:
        return [member for group in self.groups for member in group]

    def verdict_at(self, now: float) -> Verdict | None:
        return self.verdict if self.verdict and self.verdict.stands_at(now) else None

    def including(self, members: Iterable[Member]) -> "Pin":
        """With one more group, of those that are not pinned yet. The largest groups make room."""
        known = {member.id for member in self.members}
        groups = [*map(list, self.groups), [each.frozen() for each in members if each.id not in known]]
        for _ in range(sum(map(len, groups)) - USUALLY_PINNED):
            if len(largest := max(groups, key=len)) > _LEAST_IN_GROUP:
                largest.pop(0)
        return replace(self, groups=tuple(tuple(group) for group in groups if group))

    def within_bounds(self) -> "Pin":
        if len(self.members) > MOST_PINNED:
            raise InputError(
                f"a batch is known by at most {MOST_PINNED:,} saved mails, and this would pass that"
            )
        return self

    def without(self, is_gone: Callable[[Member], bool]) -> "Pin":
        groups = (tuple(each for each in group if not is_gone(each)) for group in self.groups)
        return replace(self, groups=tuple(filter(None, groups)))
