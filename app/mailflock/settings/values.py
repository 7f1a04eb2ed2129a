"""The kinds of value that settings take, as people write them."""

import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from ipaddress import IPv4Network, IPv6Address, IPv6Network, ip_address, ip_network
from typing import Annotated, Any, TypeVar

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, SecretStr
from pydantic_settings import NoDecode

_MIN_TOKEN_CHARS = 8
_SECONDS = {"ms": 0.001, "s": 1, "m": 60, "h": 3600, "d": 86400}
_BYTES = {"b": 1, "kb": 2**10, "mb": 2**20, "gb": 2**30}


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, validate_default=True, hide_input_in_errors=True)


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


def _network(value: Any) -> IPv4Network | IPv6Network:
    """Also as Postfix writes one, with IPv6 in brackets."""
    return ip_network(str(value).strip().replace("[", "").replace("]", ""))


def _usable_token(token: SecretStr) -> SecretStr:
    if not re.fullmatch(rf"[!-~]{{{_MIN_TOKEN_CHARS},}}", token.get_secret_value()):
        raise ValueError(f"a token needs at least {_MIN_TOKEN_CHARS} ASCII characters, and no spaces")
    return token


Seconds = Annotated[float, _with_units(_SECONDS), Field(gt=0, le=10 * 365 * 86400)]
ByteSize = Annotated[int, _with_units(_BYTES), Field(gt=0)]
Secret = Annotated[SecretStr, AfterValidator(_usable_token)]
StreamName = Annotated[str, Field(pattern=r"^[A-Za-z0-9][A-Za-z0-9_.-]{0,39}$")]
Network = Annotated[IPv4Network | IPv6Network, BeforeValidator(_network)]
_Item = TypeVar("_Item")
Listed = Annotated[tuple[_Item, ...], NoDecode, BeforeValidator(_comma_separated)]


def is_in(address: str | None, networks: Sequence[Network]) -> bool:
    """Says whether a client's address is in one of the networks, also if it is IPv4 written as IPv6."""
    if address and networks:
        with suppress(ValueError):
            parsed = ip_address(address)
            parsed = (parsed.ipv4_mapped if isinstance(parsed, IPv6Address) else None) or parsed
            return any(parsed in network for network in networks)
    return False
