"""Showing text from mails and file names, which must never act on a page, terminal or spreadsheet."""

import json
import re

# Control characters, line separators, overrides of the writing direction, and undecodable bytes.
_ACTIVE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
_PLAIN = re.compile(r"[\w.:@+-]+", re.ASCII)
_MAX_LOGGED_CHARS = 300


def inert(text: str) -> str:
    return _ACTIVE.sub("\ufffd", text)


def inert_cell(text: str) -> str:
    """Spreadsheets run a cell that starts with one of these as a formula."""
    return "'" + inert(text) if text.lstrip().startswith(("=", "+", "-", "@")) else inert(text)


def for_log(text: str) -> str:
    """Returns text that can start no line and no field of a log, and send nothing to a terminal."""
    text = text[:_MAX_LOGGED_CHARS]
    return text if _PLAIN.fullmatch(text) else json.dumps(text)


def counted(number: int, one: str, many: str) -> str:
    return f"{number:,} {one if number == 1 else many}"
