"""Figures measured once for each split, and their statistics."""

from collections import defaultdict
from dataclasses import dataclass, field

import numpy as np
from scipy import stats

Key = tuple[str | int, ...]

# The paper's level.
_SIGNIFICANCE = 0.05


@dataclass(frozen=True, slots=True)
class Results:
    values: dict[Key, list[float]] = field(default_factory=lambda: defaultdict(list))

    def add(self, key: Key, value: float) -> None:
        self.values[key].append(value)

    def mean(self, key: Key) -> float:
        return float(np.mean(self.values[key]))

    def error(self, key: Key) -> float:
        return float(stats.sem(self.values[key]))

    def shown(self, key: Key, digits: int) -> str:
        return f"{self.mean(key):.{digits}f} ± {self.error(key):.{digits}f}"

    def compared(self, first: Key, second: Key) -> int:
        """Returns +1 if the first is higher by a paired t-test over the splits, -1 if lower, else 0."""
        differences = np.subtract(self.values[first], self.values[second])
        needed = stats.t.ppf(1 - _SIGNIFICANCE / 2, len(differences) - 1) * stats.sem(differences)
        return int(np.sign(differences.mean())) if abs(differences.mean()) > needed else 0

    def shown_less(self, first: Key, second: Key, digits: int) -> str:
        """Formats the first less the second, taken split by split."""
        differences = np.subtract(self.values[first], self.values[second])
        return f"{differences.mean():+.{digits}f} ± {stats.sem(differences):.{digits}f}"
