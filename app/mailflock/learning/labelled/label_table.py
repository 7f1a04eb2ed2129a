"""The rows of a label table, as people and spreadsheets save it."""

import csv
import io
from itertools import islice
from pathlib import Path

import webencodings

from mailflock.errors import InputError

Row = tuple[int, dict[str, str]]
"""A row's number as a spreadsheet shows it, and its cells by column name."""

_COLUMNS = ("mail", "batch", "family", "kind")
_DELIMITERS = "\t,;|"
# Room for a title above the header.
_MAX_HEADER_ROW = 20


def table_rows(path: Path) -> list[Row]:
    """Returns the rows below the header that are not blank."""
    try:
        # UTF-8, unless a byte-order mark says UTF-16, as in Excel's "Unicode Text".
        text, _ = webencodings.decode(path.read_bytes(), webencodings.UTF8, errors="strict")
    except OSError as error:
        raise InputError(f"cannot read the labels {path}: {error.strerror}") from error
    except UnicodeDecodeError as error:
        raise InputError(f'{path} is not text in UTF-8: save it as "CSV UTF-8" ({error})') from error
    try:
        for delimiter in _DELIMITERS:
            reader = csv.reader(io.StringIO(text, newline=None), delimiter=delimiter, skipinitialspace=True)
            rows = enumerate(([cell.strip() for cell in row] for row in reader), 1)
            for _, cells in islice(rows, _MAX_HEADER_ROW):
                header = [cell.lower() for cell in cells]
                if "mail" in header and "batch" in header:
                    return _named(
                        header, [(number, row) for number, row in rows if any(row)], delimiter, path
                    )
    except csv.Error as error:
        raise InputError(f"{path} is not a CSV or TSV file: {error}") from error
    raise InputError(f"{path} has no header row with the columns 'mail' and 'batch'")


def _named(header: list[str], rows: list[tuple[int, list[str]]], delimiter: str, path: Path) -> list[Row]:
    for column in _COLUMNS:
        if header.count(column) > 1:
            raise InputError(f"{path} has the column {column!r} twice")
    named = []
    for number, row in rows:
        # Tables that were pasted together repeat their header.
        if [cell.lower() for cell in row] == header:
            continue
        if any(row[len(header) :]):
            raise InputError(f"{path}, row {number}: it has more cells than the header; is a quote missing?")
        # A cell may have several lines, but an open quote must not swallow the rows below it unnoticed.
        further_lines = [line for cell in row for line in cell.split("\n")[1:]]
        if any(line.count(delimiter) >= max(1, len(row) - 1) for line in further_lines):
            raise InputError(
                f"{path}, row {number}: a cell takes in the rows below it; is a quote left open?"
            )
        named.append((number, dict(zip(header, row, strict=False))))
    if not named:
        raise InputError(f"{path} has no rows below its header")
    return named
