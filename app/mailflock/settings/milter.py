"""The settings of the milter."""

import re
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from mailflock.settings.core import DEFAULT_STREAM, CoreSettings
from mailflock.settings.names import Label
from mailflock.settings.quantities import Time, Wait, Whole
from mailflock.settings.values import AnyCase, Listed, Network

_TCP = re.compile(r"(?:inet:)?(?:\[([^\]]+)\]|(?!inet:|unix:)([^\s:@/]+)):([0-9]{1,5})")


def milter_address(text: str) -> Path | tuple[str, int]:
    """A socket file, or a host and port. Also as Postfix writes them, after `inet:`."""
    if text.startswith("unix:") and (path := text.removeprefix("unix:")):
        return Path(path)
    found = _TCP.fullmatch(text)
    if not found or int(found[3]) > 65535:
        raise ValueError(f"{text!r} is neither HOST:PORT, such as 127.0.0.1:8424, nor unix:PATH")
    return found[1] or found[2], int(found[3])


def _address(text: str) -> str:
    milter_address(text)
    return text


def _header(text: str) -> str:
    if not re.fullmatch(r"[!-9;-~]+: *[!-~][ -~]*", text) or text.lower().startswith("x-mailflock-"):
        raise ValueError(f"{text!r} is not the start of a filter's header, such as 'X-Spam: Yes'")
    return text


def _mode(value: Any) -> Any:
    # As a number, 660 and 0o660 could not be told apart from what was meant.
    if not isinstance(value, str) or not re.fullmatch(r"0?[0-7]{3}", value):
        raise ValueError('a mode is three octal digits in quotes, such as "660"')
    return value


class MilterSettings(CoreSettings):
    milter: Annotated[str, AfterValidator(_address)] | None = Field(
        None, description="Where the [milter](milter.md) listens: `HOST:PORT` or `unix:PATH`."
    )
    milter_clients: Listed[Network] = Field(
        ("127.0.0.0/8", "::1/128"),  # type: ignore[arg-type]
        description="The mail servers that may connect to the milter over TCP.",
    )
    milter_relays: Listed[Network] = Field(
        (),
        description="[Your own proxies and filters](postfix.md#behind-a-proxy), whose mail is not their own.",
    )
    milter_socket_mode: Annotated[str, BeforeValidator(_mode)] = Field(
        "660", description="The permissions of the milter's Unix socket, in octal."
    )
    milter_socket_group: str | None = Field(
        None, coerce_numbers_to_str=True, description="The group of that socket, by name or number."
    )
    milter_stream: Label = Field(
        DEFAULT_STREAM, description="One of `streams`, for the milter's mail that is not outbound."
    )
    milter_spam_header: Annotated[str, AfterValidator(_header)] | None = Field(
        None,
        description="How the header starts that [your filter adds to spam](evidence.md#the-filters-finding),"
        " such as `X-Spam: Yes`.",
    )
    milter_deadline: Wait = Field(2, description="How long the milter may take over a mail once it has it.")
    milter_on_failure: Annotated[Literal["accept", "defer"], AnyCase] = Field(
        "accept", description="`accept` or `defer`: for mail that a fault keeps from being scanned in time."
    )
    milter_max_connections: Whole = Field(
        1000, ge=1, description="For each worker. Past it, the one that has been silent longest is closed."
    )
    # As in libmilter. The mail server is silent for as long as its client takes to send a mail.
    milter_idle_timeout: Annotated[float, Time("1s", bare_from=300)] = Field(
        7200, description="A silent milter connection is closed after this."
    )

    @model_validator(mode="after")
    def _check_milter(self) -> Self:
        if self.milter and self.milter_stream not in self.streams:
            raise ValueError(f"`milter_stream` is {self.milter_stream!r}, which is not in `streams`")
        if self.milter and not self.milter_clients and not isinstance(milter_address(self.milter), Path):
            raise ValueError("`milter_clients` is empty, so no mail server could connect to the milter")
        return self
