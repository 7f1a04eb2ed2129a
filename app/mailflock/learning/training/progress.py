"""How a trainer tells its caller that it is getting on."""

from collections.abc import Callable

Advance = Callable[[], object]
Progress = Callable[[str, int | None], Advance]
"""Takes a stage's name and number of steps, if known, and returns what to call after each step."""


def unseen() -> None:
    """Does nothing, as the `Advance` of a caller that shows no progress."""


def quietly(name: str, steps: int | None) -> Advance:
    return unseen
