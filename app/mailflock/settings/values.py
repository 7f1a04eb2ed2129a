"""What all settings share, and their lists, choices, secrets, files, URLs and networks."""

import json
import re
import tomllib
from collections.abc import Sequence
from contextlib import suppress
from ipaddress import IPv4Network, IPv6Address, IPv6Network, ip_interface, ip_network
from pathlib import Path
from typing import Annotated, Any, TypeVar

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, SecretStr, field_validator

from mailflock.reading.envelope import plain_ip

_MIN_TOKEN_CHARS = 8
_QUOTED = re.compile(r""""[^"]*"|'[^']*'""")
_BETWEEN_COMMAS = re.compile(rf"\s*(?:{_QUOTED.pattern})?[^,;\n]*")
_BETWEEN_SPACES = re.compile(rf"(?:{_QUOTED.pattern})\S*|\S+")
_IPV4_IN_IPV6 = IPv6Network("::ffff:0:0/96")


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, validate_default=True, hide_input_in_errors=True)

    @field_validator("*", mode="before")
    @classmethod
    def _trimmed(cls, value: Any) -> Any:
        return value.strip() if isinstance(value, str) else value


def unquoted(text: str) -> str:
    """Returns the text without the spaces, line end and pair of quotes that may be around it."""
    text = text.strip()
    return text[1:-1].strip() if _QUOTED.fullmatch(text) else text


def _array_in(text: str) -> list[Any] | None:
    """Returns the list that a text spells in JSON or TOML, if it does."""
    for parse in (json.loads, lambda array: tomllib.loads(f"array = {array}")["array"]):
        with suppress(ValueError):
            return parse(text) if text.startswith("[") else None
    return None


def _items(value: Any) -> Any:
    """Takes a list, or a text with commas between the items. Spaces will do if it has no comma."""
    if isinstance(value, str):
        if (array := _array_in(value)) is None:
            array = [value] if re.search(r"[,;]", value) else _BETWEEN_SPACES.findall(value)
        value = array
    if not isinstance(value, list | tuple | set | frozenset):
        raise ValueError('it must be a list, such as ["one", "two"]')
    return [item for each in value for item in (_split(each) if isinstance(each, str) else [each])]


def _split(text: str) -> list[str]:
    items = [each.strip() for each in _BETWEEN_COMMAS.findall(text)]
    for item in items:
        # "Ann Lee" may be one login or two, and a wrong guess would exempt someone else.
        if len(item.split()) > 1 and not _QUOTED.fullmatch(item):
            raise ValueError(
                f"{item!r} has a space in it; put a comma between items,"
                f""" or if it is one, give it quotes of its own: ['"{item}"']"""
            )
    return list(filter(None, map(unquoted, items)))


def _tables(value: Any) -> Any:
    tables = _array_in(value) if isinstance(value, str) else value
    if not isinstance(tables, list | tuple) or not all(isinstance(each, dict | Section) for each in tables):
        raise ValueError(
            "it must be a list of tables: in the file, start each with its name in double brackets,"
            ' as in [[rules]] and [[tokens]]; in a variable, write JSON, as in [{"name": "burst", ...}]'
        )
    return tables


def _not_empty(items: tuple[Any, ...]) -> tuple[Any, ...]:
    if not items:
        raise ValueError("an empty list would match nothing; name at least one, or leave the setting out")
    return items


def _network(value: Any) -> IPv4Network | IPv6Network:
    """Reads a network, also as Postfix writes one, with IPv6 in brackets."""
    try:
        address = ip_interface(str(value).replace("[", "").replace("]", ""))
    except ValueError:
        raise ValueError(f"{value!r} is neither an IP address nor a network, such as 192.0.2.0/24") from None
    network, first = address.network, address.network.network_address
    if int(address.ip) != int(first):
        raise ValueError(f"{value!r} has host bits set; write the network {network}, or only {address.ip}")
    # Clients are compared as IPv4 however their address came.
    if isinstance(first, IPv6Address) and first.ipv4_mapped:
        return ip_network((first.ipv4_mapped, network.prefixlen - _IPV4_IN_IPV6.prefixlen))
    return network


def _usable_token(token: SecretStr) -> SecretStr:
    if not re.fullmatch(rf"[!-~]{{{_MIN_TOKEN_CHARS},}}", token.get_secret_value()):
        raise ValueError(f"a token needs at least {_MIN_TOKEN_CHARS} ASCII characters, and no spaces")
    return token


def _file(path: Path) -> Path:
    if not path.name:
        raise ValueError("it must name a file")
    with suppress(RuntimeError):  # There is no such user, so opening the file will say what is wrong.
        path = path.expanduser()
    return path


AnyCase = BeforeValidator(lambda value: value.lower() if isinstance(value, str) else value)
NotEmpty = AfterValidator(_not_empty)
Secret = Annotated[SecretStr, AfterValidator(_usable_token)]
File = Annotated[Path, AfterValidator(_file)]
Network = Annotated[IPv4Network | IPv6Network, BeforeValidator(_network)]
_Item = TypeVar("_Item")
Listed = Annotated[
    tuple[_Item, ...], BeforeValidator(_items), AfterValidator(lambda items: tuple(dict.fromkeys(items)))
]
Tables = Annotated[tuple[_Item, ...], BeforeValidator(_tables)]


def is_in(address: str | None, networks: Sequence[Network]) -> bool:
    """Says whether a client's address is in one of the networks, also if it is IPv4 written as IPv6."""
    if address and networks:
        with suppress(ValueError):
            parsed = plain_ip(address)
            return any(parsed in network for network in networks)
    return False
