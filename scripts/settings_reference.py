"""Writes the table in docs/settings.md from the code. Run it after changing a setting."""

import json
import re
from pathlib import Path
from typing import Any

from mailflock.settings import Settings

PAGE = Path(__file__).parents[1] / "docs" / "settings.md"
_TABLE = re.compile(r"^\| Setting \|.*?\n\n", re.MULTILINE | re.DOTALL)
_UNITS = {"store_timeout": ("s", 1), "window_age": ("d", 86400)}


def current_page() -> str:
    rows = [
        f"| `{name}` | {_shown(name, field.default)} | {field.description} |\n"
        for name, field in Settings.model_fields.items()
    ]
    table = "".join(["| Setting | Default | Meaning |\n|---|---|---|\n", *rows, "\n"])
    return _TABLE.sub(lambda _: table, PAGE.read_text(encoding="utf-8"), count=1)


def _shown(name: str, default: Any) -> str:
    if default is None or default == ():
        return "none"
    if name in _UNITS or name.endswith("_bytes"):
        unit, size = _UNITS.get(name, ("MB", 2**20))
        default = f"{default / size:g}{unit}"
    return f"`{json.dumps(default)}`"


if __name__ == "__main__":
    PAGE.write_text(current_page(), encoding="utf-8")
