"""The subject that a scan names a batch by, in the terminal and in the report alike."""

from collections import Counter
from dataclasses import dataclass, field

# Bounds the memory of a batch in which every subject differs.
_MAX_SUBJECTS = 50


@dataclass(slots=True)
class Subjects:
    _counts: Counter[str] = field(default_factory=Counter)

    def add(self, subject: str) -> None:
        if subject in self._counts or len(self._counts) < _MAX_SUBJECTS:
            self._counts[subject] += 1

    @property
    def commonest(self) -> str:
        """Returns the commonest subject, and of equally common ones the earliest."""
        return max(self._counts, key=self._counts.__getitem__, default="")
