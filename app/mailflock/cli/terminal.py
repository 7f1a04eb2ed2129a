"""What the commands need to write to a terminal."""

import sys

from mailflock.display import counted, inert, inert_cell

__all__ = ["counted", "inert", "inert_cell", "say"]


def say(message: str) -> None:
    print(inert(message), file=sys.stderr)
