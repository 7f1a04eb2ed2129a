"""Every setting, with its default and meaning. docs/settings.md is generated from this file."""

import os
import re
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    SecretStr,
    ValidationError,
    model_validator,
)
from pydantic_settings import BaseSettings, EnvSettingsSource, NoDecode, SettingsError

from mailflock.errors import InputError
from mailflock.mail.limits import MAX_MAIL_BYTES

ENV_PREFIX = "MAILFLOCK_"
CONFIG_VARIABLE = ENV_PREFIX + "CONFIG"
DEFAULT_STREAM = "default"
_MIN_TOKEN_CHARS = 8
# Far beyond the scores of any trained model.
_MAX_STRICTNESS = 1000
_SECONDS = {"ms": 0.001, "s": 1, "m": 60, "h": 3600, "d": 86400}
_BYTES = {"b": 1, "kb": 2**10, "mb": 2**20, "gb": 2**30}


def _with_units(units: Mapping[str, float]) -> BeforeValidator:
    def parse(value: Any) -> Any:
        if not isinstance(value, str):
            return value
        found = re.fullmatch(r"(\d+(?:\.\d+)?) ?([a-z]*)", value.strip().lower())
        if not found or found[2] not in ("", *units):
            raise ValueError(f"{value!r} is not a number with one of the units {', '.join(units)}")
        return float(found[1]) * units.get(found[2], 1)

    return BeforeValidator(parse)


def _comma_separated(value: Any) -> Any:
    return [item.strip() for item in value.split(",") if item.strip()] if isinstance(value, str) else value


def _usable_token(token: SecretStr) -> SecretStr:
    if not re.fullmatch(rf"[!-~]{{{_MIN_TOKEN_CHARS},}}", token.get_secret_value()):
        raise ValueError(f"a token needs at least {_MIN_TOKEN_CHARS} ASCII characters, and no spaces")
    return token


Seconds = Annotated[float, _with_units(_SECONDS), Field(gt=0, le=10 * 365 * 86400)]
ByteSize = Annotated[int, _with_units(_BYTES), Field(gt=0)]
Secret = Annotated[SecretStr, AfterValidator(_usable_token)]
StreamName = Annotated[str, Field(pattern=r"^[A-Za-z0-9][A-Za-z0-9_.-]{0,39}$")]
_AS_LIST = BeforeValidator(_comma_separated)


class Token(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    token: Secret
    role: Literal["submit", "admin"]
    streams: tuple[StreamName, ...] | None = None


class Settings(BaseModel):
    """Takes the names in docs/settings.md as keyword arguments. Reads no file and no variable itself."""

    model_config = ConfigDict(extra="forbid", frozen=True, validate_default=True, hide_input_in_errors=True)

    store: str = Field(
        "sqlite:///mailflock.db",
        repr=False,
        description="Where the window is kept: `sqlite:///relative/path`, `sqlite:////absolute/path`,"
        " `redis://[:password@]host:port/db`, or `memory`, which keeps nothing over a restart.",
    )
    store_timeout: Seconds = Field(2, description="How long to wait for the store before giving up.")
    model: Path | None = Field(None, description="A model file to use instead of the default model.")
    strictness: float = Field(
        0.0,
        ge=-_MAX_STRICTNESS,
        le=_MAX_STRICTNESS,
        allow_inf_nan=False,
        description="Taken off every score. Above 0, fewer personal mails are joined and fewer repeats are"
        " caught; below 0, more of both. `mailflock evaluate --report` shows what each value does.",
    )
    streams: Annotated[tuple[StreamName, ...], NoDecode, _AS_LIST] = Field(
        (DEFAULT_STREAM,), min_length=1, description="The independent windows, such as one for each tenant."
    )
    window_size: int = Field(100_000, ge=1, le=10**9, description="The most mails that each stream keeps.")
    window_age: Seconds | None = Field(
        7 * 86400, description="How long a mail is kept after mailflock took it."
    )
    keep_text: bool = Field(
        True,
        description="If false, no subject is stored, and addresses and Message-IDs only as digests.",
    )
    # The MIME parser takes no more than 100 MB.
    max_mail_bytes: ByteSize = Field(MAX_MAIL_BYTES, le=99 * 2**20, description="Larger mails are refused.")
    max_bulk_bytes: ByteSize = Field(2**30, description="Larger bulk posts are refused.")
    host: str = Field("127.0.0.1", min_length=1, description="The address to listen on.")
    port: int = Field(8425, ge=0, le=65535, description="The port to listen on. 0 picks a free one.")
    workers: int = Field(1, ge=1, le=256, description="Processes that serve requests. Use one for each core.")
    allowed_hosts: Annotated[tuple[str, ...], NoDecode, _AS_LIST] = Field(
        (), description="Further names to accept in Host and Origin headers, such as a reverse proxy's."
    )
    submit_token: Secret | None = Field(None, description="Lets a client post mail, and read the metrics.")
    admin_token: Secret | None = Field(None, description="Lets a client do everything.")
    tokens: tuple[Token, ...] = Field((), description="Further tokens, which can be limited to streams.")

    @property
    def all_tokens(self) -> list[Token]:
        submit = [Token(token=self.submit_token, role="submit")] if self.submit_token else []
        admin = [Token(token=self.admin_token, role="admin")] if self.admin_token else []
        return [*submit, *admin, *self.tokens]

    @model_validator(mode="after")
    def _check_tokens(self) -> Self:
        tokens = self.all_tokens
        if len({each.token for each in tokens}) < len(tokens):
            raise ValueError("two tokens are the same; each role needs its own")
        for name in (name for each in tokens for name in each.streams or ()):
            if name not in self.streams:
                raise ValueError(f"a token is limited to the stream {name!r}, which is not in `streams`")
        return self


class _Variables(BaseSettings, Settings):  # type: ignore[misc]
    """Only tells pydantic-settings which variables to read."""


def load_settings(config: Path | None = None, **flags: Any) -> Settings:
    """Flags that are not None, over `MAILFLOCK_*` variables, over the TOML file."""
    config = config or (Path(named) if (named := os.environ.get(CONFIG_VARIABLE)) else None)
    try:
        variables = EnvSettingsSource(_Variables, env_prefix=ENV_PREFIX, env_ignore_empty=True)()
    except SettingsError as error:
        raise InputError(f"bad {ENV_PREFIX}* variable: {error}: {error.__cause__}") from error
    given = {name: value for name, value in flags.items() if value is not None}
    try:
        return Settings.model_validate((_read_toml(config) if config else {}) | variables | given)
    except ValidationError as error:
        first = error.errors()[0]
        problem = "there is no such setting" if first["type"] == "extra_forbidden" else first["msg"]
        problem = problem.removeprefix("Value error, ")
        if not first["loc"]:
            raise InputError(f"bad settings: {problem}") from error
        name = str(first["loc"][0])
        source = f"--{name}" if name in given else ENV_PREFIX + name.upper() if name in variables else config
        where = ".".join(map(str, first["loc"]))
        raise InputError(f"bad setting {where} (from {source}): {problem}") from error


def unknown_variables() -> list[str]:
    """Variables that look like settings and are none. No error, as Kubernetes makes such names by itself."""
    known = {CONFIG_VARIABLE, *(ENV_PREFIX + name.upper() for name in Settings.model_fields)}
    return sorted(name for name in os.environ if name.startswith(ENV_PREFIX) and name not in known)


def _read_toml(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise InputError(f"cannot read the settings file {path}: {error.strerror}") from error
    except ValueError as error:
        raise InputError(f"the settings file {path} is not TOML in UTF-8: {error}") from error
