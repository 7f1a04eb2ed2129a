"""Writing tables into a Markdown page, each between its pair of comments."""

import re
from collections.abc import Iterable, Mapping, Sequence

from mailflock.errors import InputError


def table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [f"| {' | '.join(row)} |" for row in (header, *rows)]
    return "\n".join([lines[0], "|---" * len(header) + "|", *lines[1:]])


def filled(page: str, parts: Mapping[str, str]) -> str:
    for name, text in parts.items():
        start, end = f"<!-- {name} -->\n", f"<!-- end of {name} -->"
        place = re.search(f"{re.escape(start)}(.*?){re.escape(end)}", page, re.DOTALL)
        if not place:
            raise InputError(f"the page has no {start.strip()} followed by {end}")
        page = f"{page[: place.start(1)]}\n{text}\n\n{page[place.end(1) :]}"
    return page
