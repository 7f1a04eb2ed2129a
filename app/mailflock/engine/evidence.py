"""What the site knows against a batch, or for it."""

from operator import add, sub
from typing import NamedTuple

from mailflock.display import counted


class Evidence(NamedTuple):
    flagged: int = 0
    traps: int = 0
    spam_reports: int = 0
    ham_reports: int = 0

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
        )
        found = ", ".join(part for part, count in zip(parts, self, strict=True) if count)
        return f"{counted(size, 'mail', 'mails')}: {found or 'no evidence'}"


NO_EVIDENCE = Evidence()
