"""Says in plain words what is wrong with a setting, or with the file."""

import re
from collections.abc import Collection
from difflib import get_close_matches
from pathlib import Path
from tomllib import TOMLDecodeError

from pydantic import BaseModel, ValidationError

from mailflock.errors import InputError
from mailflock.settings.core import Token
from mailflock.settings.policy import AccountRule, Customer, Rule

_TABLES: dict[str, type[BaseModel]] = {
    "rules": Rule,
    "account_rules": AccountRule,
    "customers": Customer,
    "tokens": Token,
}
_FIELDS = {name: table.model_fields for name, table in _TABLES.items()}
# By how the name of pydantic's error starts. Its other messages are plain enough.
_PROBLEMS = {
    "missing": "it is missing",
    "string_type": "it must be text, in quotes",
    "path_type": "it must be a file's name, in quotes",
    "bool_": "it must be true or false",
    "url_": "it must be a URL that starts with http:// or https://",
}
# The first that fits the faulty line is given. The line is not repeated, as it may hold a token.
_TOML_ADVICE = {
    r"\x00": "save it as UTF-8",
    r"^\s*\[+(rules|tokens)\]": "start each rule with [[rules]], and each token with [[tokens]]",
    r"^```": "remove the lines of backticks",
    r"[“”„‘’]": "use straight quotes",
    r"\xa0": "that line has a no-break space",
    r"^\s*\w+\s*:": "write each setting as name = value",
    r"(?i)=\s*(true|false|yes|no|on|off)\s*$": "write true or false, in lower case",
    r"=\s*[0-9]+,[0-9]+\s*$": "write numbers without commas, as 0.5 or 100000",
    r"=[^\"']*[A-Za-z/%]": "put text, times and sizes in quotes",
}


def bad_setting(error: ValidationError, source: object, settings: Collection[str]) -> InputError:
    """Describes one mistake. A misspelt name goes first, as it is often why another one is missing."""
    found = min(error.errors(), key=lambda each: each["type"] != "extra_forbidden")
    problem = found["msg"].removeprefix("Value error, ").replace("Input should", "it must")
    problem = next((text for start, text in _PROBLEMS.items() if found["type"].startswith(start)), problem)
    if found["type"] == "literal_error":
        problem += f", not {found['input']!r}"
    match found["loc"]:
        case ():
            return InputError(f"bad settings: {problem}")
        case (str(table), int(number), *field) if table in _FIELDS:
            name, known = str(field[0]) if field else "", list(_FIELDS[table])
            where = f"{name} in [[{table}]] number {number + 1}".removeprefix(" in ")
        case _:
            name = where = str(found["loc"][0])
            known = list(settings)
    if found["type"] == "extra_forbidden":
        problem = _unknown(name, found["input"], known, settings)
    return InputError(f"bad setting {where} (from {source}): {problem}")


def _unknown(name: str, value: object, known: Collection[str], settings: Collection[str]) -> str:
    if name in settings:
        return "it is a setting of its own; move it above the first line in double brackets"
    if close := get_close_matches(name.lower(), known, 1, cutoff=0.7):
        return f"there is no such setting; did you mean {close[0]}?"
    if isinstance(value, dict):
        return f"the file has no sections; remove the line [{name}]"
    if name in Rule.model_fields and "observe" not in known:
        return "it belongs to a rule; put a line [[rules]] above that rule"
    return "there is no such setting"


def bad_toml(error: TOMLDecodeError, path: Path, text: str) -> InputError:
    """Describes a mistake in the file's syntax, and says how to mend it if it is a common one."""
    place = re.search(r"at line (\d+)", str(error))
    line = text.split("\n")[int(place[1]) - 1 if place else -1]
    advice = next((f"; {each}" for sign, each in _TOML_ADVICE.items() if re.search(sign, line)), "")
    return InputError(f"the settings file {path} is not TOML: {error}{advice}")
