"""All that the policy knows when it decides a mail's action."""

from typing import NamedTuple

from mailflock.window.batch import Batch
from mailflock.window.member import Member
from mailflock.window.pin import Verdict


class Facts(NamedTuple):
    stream: str
    now: float
    member: Member
    batch: Batch
    """With this mail counted."""
    verdict: Verdict | None
    """The batch's, if one is in force."""
    pinned_score: float | None
    """Against the mails that the verdict was given on."""
    has_own_content: bool
    """Whether the match is in what the mail says. Only worked out where the mail could be held back."""
