"""What all commands share: their common options, and how they write to a terminal."""

import sys
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Annotated

import typer

from mailflock.display import inert

# Loading the settings says best why a file cannot be read, and a mail alias must not end in a usage error.
Config = Annotated[Path | None, typer.Option(metavar="FILE", readable=False, help="A TOML file of settings.")]
ModelFile = Annotated[
    Path | None, typer.Option(metavar="FILE", help="A model to use instead of the default.")
]
Strictness = Annotated[
    float | None,
    typer.Option(metavar="X", help="Above 0 joins less readily, below 0 more readily.", show_default="0"),
]


def say(message: str) -> None:
    print(inert(message), file=sys.stderr)


def print_rows(headings: Sequence[str], rows: Iterable[Sequence[object]], if_none: str) -> None:
    """Prints aligned columns, one line a row, so that ids can be copied and the output searched."""
    cells = [["" if cell is None else inert(str(cell)) for cell in row] for row in rows]
    if not cells:
        say(if_none)
        return
    widths = [max(map(len, column)) for column in zip(headings, *cells, strict=True)]
    for row in (headings, *cells):
        print("  ".join(map(str.ljust, row, widths)).rstrip())


def minute(time: str | None) -> str:
    """Shortens an RFC 3339 time in UTC to its date, hour and minute."""
    return time[:16].replace("T", " ") if time else ""
