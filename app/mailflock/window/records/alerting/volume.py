"""How much one account sends."""

import msgspec

from mailflock.window.batch import Spans

# So that a monthly mailing is usual.
REMEMBERED_DAYS = 35
DAY = 86400


class Account(msgspec.Struct, array_like=True, frozen=True):
    user: str
    spans: Spans = ()
    peaks: tuple[tuple[int, int], ...] = ()
    """For each day since 1970 on which it sent, its most recipients within `alert_within`."""
    alerted: float = 0.0
    last_day: int = 0
    """When this was stored."""

    @property
    def expires(self) -> float:
        return (self.last_day + REMEMBERED_DAYS + 1) * DAY

    def usual(self, now: float) -> int:
        """Its highest peak before today."""
        return max((peak for day, peak in self.peaks if 0 < now // DAY - day <= REMEMBERED_DAYS), default=0)
