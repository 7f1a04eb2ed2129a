"""Printing figures, and noting the targets that they miss."""

from dataclasses import dataclass, field


@dataclass
class Targets:
    missed: list[str] = field(default_factory=list)

    def at_most(self, name: str, value: float, target: float) -> None:
        self._note(name, value, f"at most {target:g}", is_met=value <= target)

    def at_least(self, name: str, value: float, target: float) -> None:
        self._note(name, value, f"at least {target:g}", is_met=value >= target)

    def _note(self, name: str, value: float, target: str, *, is_met: bool) -> None:
        print(f"{'met' if is_met else 'MISSED'}: {name} is {value:.4g}, and should be {target}", flush=True)
        if not is_met:
            self.missed.append(name)


def heading(*columns: str) -> None:
    """Starts a table in Markdown."""
    print()
    row(*columns)
    print("|---" * len(columns) + "|")


def row(*cells: str) -> None:
    print("|", " | ".join(cells), "|", flush=True)
