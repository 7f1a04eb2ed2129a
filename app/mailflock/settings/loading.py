"""Reading settings from flags, variables and the TOML file."""

import os
import tomllib
from pathlib import Path
from typing import Any, Self

from pydantic import ValidationError, model_validator

from mailflock.errors import InputError
from mailflock.settings.agent import AgentSettings
from mailflock.settings.milter import MilterSettings
from mailflock.settings.mistakes import bad_setting, bad_toml
from mailflock.settings.policy import PolicySettings, Rule, Rules
from mailflock.settings.values import Section, unquoted

ENV_PREFIX = "MAILFLOCK_"


class Settings(AgentSettings, PolicySettings, MilterSettings):
    """Takes the names in docs/settings.md as keyword arguments. Reads no file and no variable itself."""

    @model_validator(mode="after")
    def _check_exempt_domains(self) -> Self:
        # A client of the API can say which domain it has authenticated, but the milter has only the header.
        if self.milter and self.exempt_domains and not self.trusted_authserv_ids:
            raise ValueError(
                "with the milter, `exempt_domains` needs `trusted_authserv_ids`, as anyone can forge a From"
            )
        return self


class _RulesFile(Section):
    rules: Rules = ()


def load_settings(config: Path | None = None, **flags: Any) -> Settings:
    """Returns the checked settings: flags that are not None, over variables, over the file.

    It keeps nothing and changes nothing, so a running process may call it again to see a changed file.
    """
    variables = _variables()
    config = config or (Path(variables["config"]) if "config" in variables else None)
    variables = {name: value for name, value in variables.items() if name in Settings.model_fields}
    given = {name: value for name, value in flags.items() if value is not None}
    try:
        return Settings.model_validate((_read_toml(config) if config else {}) | variables | given)
    except ValidationError as error:
        name = str(next(iter(error.errors()[0]["loc"]), ""))
        source = f"--{name}" if name in given else ENV_PREFIX + name.upper() if name in variables else config
        raise bad_setting(error, source, Settings.model_fields) from None


def load_rules(path: Path) -> tuple[Rule, ...]:
    """Returns the rules of a settings file, or of a file that has nothing else."""
    others = Settings.model_fields.keys() - {"rules"}
    try:
        file = _RulesFile(**{name: value for name, value in _read_toml(path).items() if name not in others})
    except ValidationError as error:
        raise bad_setting(error, path, Settings.model_fields) from None
    if not file.rules:
        raise InputError(f"{path} has no [[rules]]")
    return file.rules


def unknown_variables() -> list[str]:
    """Returns the variables that only look like settings. They are no error, as Kubernetes makes some."""
    known = {ENV_PREFIX + name.upper() for name in ("config", *Settings.model_fields)}
    ours = {name: value for name, value in os.environ.items() if name.upper().startswith(ENV_PREFIX)}
    return sorted(name for name in ours if name.upper() not in known or _is_kubernetes(name, ours[name]))


def _variables() -> dict[str, str]:
    """Returns our variables that are not empty. Docker's --env-file keeps quotes, and a shell keeps a CR."""
    return {
        name[len(ENV_PREFIX) :].lower(): unquoted(value)
        for name, value in os.environ.items()
        if name.upper().startswith(ENV_PREFIX) and unquoted(value) and not _is_kubernetes(name, value)
    }


def _is_kubernetes(name: str, value: str) -> bool:
    """Says whether this is the URL that Kubernetes puts in MAILFLOCK_PORT for a service of that name."""
    return name.lower().endswith("port") and value.startswith(("tcp://", "udp://"))


def _read_toml(path: Path) -> dict[str, Any]:
    try:
        text = path.read_text(encoding="utf-8-sig")
        return tomllib.loads(text)
    except OSError as error:
        raise InputError(f"cannot read the settings file {path}: {error.strerror}") from error
    except UnicodeError as error:
        raise InputError(f"the settings file {path} is not in UTF-8; save it as that") from error
    except tomllib.TOMLDecodeError as error:
        raise bad_toml(error, path, text) from error
