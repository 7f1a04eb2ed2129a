"""Writes the table in docs/settings.md from the code. Run it after changing a setting."""

import json
import re
from pathlib import Path
from typing import get_args

from pydantic.fields import FieldInfo

from mailflock.settings import Settings
from mailflock.settings.changes import RELOADED
from mailflock.settings.quantities import Quantity

PAGE = Path(__file__).parents[1] / "docs" / "settings.md"
_TABLE = re.compile(r"^\| Setting \|.*?\n\n", re.MULTILINE | re.DOTALL)


def current_page() -> str:
    rows = [_row(name, field) for name, field in Settings.model_fields.items()]
    table = "".join(["| Setting | Default | Meaning | Reloads |\n|---|---|---|---|\n", *rows, "\n"])
    return _TABLE.sub(lambda _: table, PAGE.read_text(encoding="utf-8"), count=1)


def _row(name: str, field: FieldInfo) -> str:
    default, meaning = field.default, field.description
    # An optional setting has its metadata inside the union.
    metadata = [*field.metadata, *(each for kind in get_args(field.annotation) for each in get_args(kind))]
    if quantity := next((each for each in metadata if isinstance(each, Quantity)), None):
        default = default and quantity.written(default)
        meaning = f"{meaning} From `{quantity.least}` to `{quantity.most}`."
    shown = "none" if default is None or default == () else f"`{json.dumps(default, default=str)}`"
    return f"| `{name}` | {shown} | {meaning} | {'yes' if name in RELOADED else 'no'} |\n"


if __name__ == "__main__":
    PAGE.write_text(current_page(), encoding="utf-8")
