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
    rule: str = ""
    """The rule that gave it, if no person did."""
    whole_template: bool = False
    """It was given to reach every mail that scores well enough, whatever that says."""
    ignored: tuple[str, ...] = ()
    """The marks that it does not ask for, as digests. A bare kind stands for all of that kind."""
    judged: tuple[tuple[bytes, ...], ...] = ()
    """The ids of the frozen mails that it was given on, in groups. A correction may have frozen others."""
    is_lent: bool = False
    """A rule gave it in another stream, and it follows the verdict there."""
    recall: bool = False
    """The agents also move the delivered copies that it reaches to Junk."""

    def also_judging(self, groups: Iterable[Sequence[Member]]) -> "Verdict":
        """Returns the verdict with more groups. One that a later group has all of is dropped."""
        judged = list(self.judged)
        for ids in (tuple(dict.fromkeys(each.id for each in group)) for group in groups if group):
            judged = [*(each for each in judged if not set(each) <= set(ids)), ids]
        return replace(self, judged=tuple(judged))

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
    cleared: tuple[Member, ...] = ()
    """The verdict spares mail like these. Users called them not spam, or they were split out elsewhere."""

    @property
    def judged(self) -> Sequence[Sequence[Member]]:
        """Returns the groups of mails that its verdict goes by. If it names none of them, that is all."""
        by_id = {each.id: each for each in self.members}
        groups = (
            list(filter(None, map(by_id.get, ids))) for ids in (self.verdict.judged if self.verdict else ())
        )
        return list(filter(None, groups)) or self.groups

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

    def extended_to(self, groups: Sequence[Sequence[Member]]) -> "Pin":
        """Returns the pin with more groups of frozen mails, which any verdict then goes by too."""
        pin = replace(self, verdict=self.verdict and self.verdict.also_judging([*self.judged, *groups]))
        for group in groups:
            pin = pin.including(group)
        return pin

    def without(self, is_gone: Callable[[Member], bool]) -> "Pin":
        groups = (tuple(each for each in group if not is_gone(each)) for group in self.groups)
        cleared = tuple(each for each in self.cleared if not is_gone(each))
        return replace(self, groups=tuple(filter(None, groups)), cleared=cleared)

    def edited(self, edit: Callable[[Member], Member]) -> "Pin":
        groups = tuple(tuple(map(edit, group)) for group in self.groups)
        return replace(self, groups=groups, cleared=tuple(map(edit, self.cleared)))

    def within_bounds(self) -> "Pin":
        """Returns the pin, or raises `InputError` if it has too many mails."""
        if len(self.members) > MOST_PINNED:
            raise InputError(
                f"a batch is known by at most {MOST_PINNED:,} saved mails, and this would pass that"
            )
        return self


def pin_with(verdict: Verdict, pin: Pin | None, mails: Sequence[Member]) -> Pin:
    """Returns the pin that a batch has once a verdict is given on these mails, which it freezes.

    A person judges the whole batch, so what was frozen before counts too. A rule judges only these mails.
    """
    if not pin or (pin.lingers and not (pin.corrected or pin.is_borrowed) and mails):
        pin = Pin()
    groups = [*(pin.judged if pin.verdict or not verdict.rule else ()), mails]
    # If some mail is not what a known sender usually sends, the verdict is about that mail.
    suspects = [[each for each in group if not each.standing.is_familiar] for group in groups]
    verdict = replace(verdict, judged=()).also_judging(suspects if any(suspects) else groups)
    return replace(pin.including(mails), verdict=verdict, lingers=None)
