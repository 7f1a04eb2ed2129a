"""One line of what `mailflock check` prints."""

from typing import Literal, NamedTuple


class Finding(NamedTuple):
    level: Literal["ok", "warn", "FAIL", "skip"]
    text: str
