"""What the program that asks about a mail will really do with it, so that the record says the same."""

from collections.abc import Mapping
from typing import NamedTuple

from mailflock.engine.member import HARSHNESS, HOLDING_BACK, Action, Ruling


class Client(NamedTuple):
    filter_action: Action | None = None
    """What the site's filter does with the mail, whatever the answer."""
    instead: Mapping[Action, Action] = {}
    """What it does in place of each action that it cannot take on this mail."""
    common_action: Action | None = None
    """What it is told, if the mail goes to several customers."""

    def carrying_out(self, ruling: Ruling) -> Ruling:
        """Returns what happens to a mail of which mailflock has ruled this."""
        common = self.common_action
        if common and common != ruling.action:
            if ruling.action in HOLDING_BACK:
                ruling = Ruling(common, f"shared:{ruling.action}")
            elif common in HOLDING_BACK:
                ruling = Ruling(common, "shared")
        if (action := self.instead.get(ruling.action, ruling.action)) != ruling.action:
            ruling = Ruling(action, f"unable:{ruling.action}")
        if self.filter_action and HARSHNESS[self.filter_action] > HARSHNESS[ruling.action]:
            return Ruling(self.filter_action, "filter")
        return ruling
