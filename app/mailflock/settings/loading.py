"""Reading settings from flags, variables and the TOML file."""

import os
import tomllib
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter, ValidationError
from pydantic_settings import BaseSettings, EnvSettingsSource, SettingsError

from mailflock.errors import InputError
from mailflock.settings.core import CoreSettings
from mailflock.settings.milter import MilterSettings
from mailflock.settings.policy import PolicySettings, Rule

ENV_PREFIX = "MAILFLOCK_"
CONFIG_VARIABLE = ENV_PREFIX + "CONFIG"


class Settings(PolicySettings, MilterSettings, CoreSettings):
    """Takes the names in docs/settings.md as keyword arguments. Reads no file and no variable itself."""


class _Variables(BaseSettings, Settings):  # type: ignore[misc]
    """Only tells pydantic-settings which variables to read."""


def load_settings(config: Path | None = None, **flags: Any) -> Settings:
    """Flags that are not None, over `MAILFLOCK_*` variables, over the TOML file."""
    config = config or (Path(named) if (named := os.environ.get(CONFIG_VARIABLE)) else None)
    try:
        variables = EnvSettingsSource(_Variables, env_prefix=ENV_PREFIX, env_ignore_empty=True)()
    except SettingsError as error:
        raise InputError(f"bad {ENV_PREFIX}* variable: {error}: {error.__cause__}") from error
    variables = {name: value for name, value in variables.items() if not _is_kubernetes(name, value)}
    given = {name: value for name, value in flags.items() if value is not None}
    try:
        return Settings.model_validate((_read_toml(config) if config else {}) | variables | given)
    except ValidationError as error:
        name = str(next(iter(error.errors()[0]["loc"]), ""))
        source = f"--{name}" if name in given else ENV_PREFIX + name.upper() if name in variables else config
        raise _bad_setting(error, source) from error


def load_rules(path: Path) -> tuple[Rule, ...]:
    """Those of a settings file, or of a file that has nothing else."""
    if not (rules := _read_toml(path).get("rules")):
        raise InputError(f"{path} has no [[rules]]")
    try:
        return TypeAdapter(tuple[Rule, ...]).validate_python(rules)
    except ValidationError as error:
        raise _bad_setting(error, path, "rules") from error


def unknown_variables() -> list[str]:
    """Variables that look like settings and are none. No error, as Kubernetes makes such names by itself."""
    known = {CONFIG_VARIABLE, *(ENV_PREFIX + name.upper() for name in Settings.model_fields)}
    ours = {name: value for name, value in os.environ.items() if name.startswith(ENV_PREFIX)}
    return sorted(name for name, value in ours.items() if name not in known or _is_kubernetes(name, value))


def _is_kubernetes(name: str, value: object) -> bool:
    """For a service called mailflock, it sets MAILFLOCK_PORT to that service's URL."""
    return name.lower().endswith("port") and str(value).startswith(("tcp://", "udp://"))


def _bad_setting(error: ValidationError, source: object, *within: str) -> InputError:
    first = error.errors()[0]
    problem = "there is no such setting" if first["type"] == "extra_forbidden" else first["msg"]
    where, problem = ".".join(map(str, (*within, *first["loc"]))), problem.removeprefix("Value error, ")
    return InputError(
        f"bad setting {where} (from {source}): {problem}" if where else f"bad settings: {problem}"
    )


def _read_toml(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise InputError(f"cannot read the settings file {path}: {error.strerror}") from error
    except ValueError as error:
        raise InputError(f"the settings file {path} is not TOML in UTF-8: {error}") from error
