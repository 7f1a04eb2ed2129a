"""Writes the table in docs/settings.md from the code. Run it after changing a setting."""

import json
import re
from pathlib import Path

from pydantic.fields import FieldInfo

from mailflock.settings import Settings

PAGE = Path(__file__).parents[1] / "docs" / "settings.md"
_TABLE = re.compile(r"^\| Setting \|.*?\n\n", re.MULTILINE | re.DOTALL)
_TIMES = ("_age", "_deadline", "_timeout", "_within")
_UNITS = (("d", 86400), ("h", 3600), ("m", 60), ("s", 1))


def current_page() -> str:
    rows = [
        f"| `{name}` | {_shown(name, field)} | {field.description} |\n"
        for name, field in Settings.model_fields.items()
    ]
    table = "".join(["| Setting | Default | Meaning |\n|---|---|---|\n", *rows, "\n"])
    return _TABLE.sub(lambda _: table, PAGE.read_text(encoding="utf-8"), count=1)


def _shown(name: str, field: FieldInfo) -> str:
    default = field.default
    if default is None or default == ():
        return "none"
    if name.endswith("_bytes"):
        default = f"{default / 2**20:g}MB"
    elif name.endswith(_TIMES):
        default = next(f"{default / size:g}{unit}" for unit, size in _UNITS if default % size == 0)
    return f"`{json.dumps(default)}`"


if __name__ == "__main__":
    PAGE.write_text(current_page(), encoding="utf-8")
