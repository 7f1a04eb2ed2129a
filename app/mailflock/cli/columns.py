"""Rows as aligned columns: one line each, so that ids can be copied and the output searched."""

from collections.abc import Iterable, Sequence

from mailflock.cli.terminal import inert, say


def print_rows(headings: Sequence[str], rows: Iterable[Sequence[object]], if_none: str) -> None:
    cells = [["" if cell is None else inert(str(cell)) for cell in row] for row in rows]
    if not cells:
        say(if_none)
        return
    widths = [max(map(len, column)) for column in zip(headings, *cells, strict=True)]
    for row in (headings, *cells):
        print("  ".join(map(str.ljust, row, widths)).rstrip())


def minute(time: str | None) -> str:
    """From RFC 3339 in UTC."""
    return time[:16].replace("T", " ") if time else ""
