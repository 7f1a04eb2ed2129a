"""All that the policy knows when it decides a mail's action."""

from collections.abc import Callable
from typing import NamedTuple

from mailflock.window.batch import Batch
from mailflock.window.member import Action, Member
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
    has_own_content: Callable[[], bool]
    """Whether the match is in what the mail says. It costs as much as scoring, so it is asked last."""
    account_verdict: Verdict | None = None
    filter_action: Action | None = None
    """What the site's filter does with the mail, whatever is decided here."""
