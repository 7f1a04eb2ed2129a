"""What the site knows against a batch, or for it."""

from operator import add, sub
from typing import Literal, NamedTuple

from mailflock.display import counted

ReportKind = Literal["spam", "ham"]


class Evidence(NamedTuple):
    flagged: int = 0
    traps: int = 0
    spam_reports: int = 0
    ham_reports: int = 0
    taste_reports: int = 0
    """These reports of spam are on mail in which a known sender had nothing new. They hold nothing."""
    familiar: int = 0
    """So many of its mails are of that kind, and are left out when a share is worked out."""

    def plus(self, other: "Evidence") -> "Evidence":
        return Evidence(*map(add, self, other))

    def less(self, other: "Evidence") -> "Evidence":
        return Evidence(*(max(0, each) for each in map(sub, self, other)))

    @property
    def against(self) -> int:
        return self.flagged + self.traps + self.spam_reports

    def in_words(self, size: int) -> str:
        parts = (
            f"{self.flagged:,} flagged by the filter",
            f"{self.traps:,} to a trap",
            f"{self.spam_reports:,} reported as spam",
            f"{self.ham_reports:,} reported as not spam",
            f"{self.taste_reports:,} reported on a known sender's usual mail",
        )
        found = ", ".join(part for part, count in zip(parts, self, strict=False) if count)
        return f"{counted(size, 'mail', 'mails')}: {found or 'no evidence'}"


NO_EVIDENCE = Evidence()
