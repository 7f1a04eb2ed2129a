"""The settings of the window, the model and the HTTP service."""

import re
from typing import Annotated, Literal, Self, get_args

from pydantic import AfterValidator, Field, HttpUrl, model_validator

from mailflock.reading.limits import MAX_MAIL_BYTES
from mailflock.settings.names import Host, Label, Site
from mailflock.settings.quantities import Number, Size, Time, Wait, Whole
from mailflock.settings.values import AnyCase, File, Listed, Network, NotEmpty, Secret, Section, Tables

DEFAULT_STREAM = "default"
# Far beyond the scores of any trained model.
_MAX_STRICTNESS = 1000

Role = Literal["submit", "report", "agent", "helpdesk", "read", "admin"]
ROLES: tuple[Role, ...] = get_args(Role)
Streams = Annotated[Listed[Label], NotEmpty]


def _path_prefix(text: str) -> str:
    prefix = f"/{text.strip('/')}".removesuffix("/")
    if not re.fullmatch(r"(?>/[A-Za-z0-9_~-][A-Za-z0-9_.~-]*+)*+", prefix):
        raise ValueError(f"{text!r} is not the path of a URL, such as /mailflock")
    return prefix


class Token(Section):
    token: Secret
    role: Annotated[Role, AnyCase]
    streams: Streams | None = None
    name: str = Field("", max_length=100)
    """For the audit trail."""


class CoreSettings(Section):
    store: str = Field(
        "sqlite:///mailflock.db",
        repr=False,
        description="Where the window is kept: `sqlite:///relative/path`, `sqlite:////absolute/path`,"
        " a [Redis URL](redis.md), or `memory`, which keeps nothing over a restart.",
    )
    store_timeout: Wait = Field(2, description="How long to wait for the store before giving up.")
    model: File | None = Field(None, description="A model file to use instead of the default model.")
    strictness: Number = Field(
        0.0,
        ge=-_MAX_STRICTNESS,
        le=_MAX_STRICTNESS,
        description="Taken off every score. Above 0, fewer personal mails are joined and fewer repeats are"
        " caught; below 0, more of both. `mailflock evaluate --report` shows what each value does.",
    )
    streams: Streams = Field(
        (DEFAULT_STREAM,), description="The independent windows, such as one for each tenant."
    )
    outbound_stream: Label | None = Field(
        None, description="One of `streams`, to which the milter sends authenticated mail."
    )
    window_size: Whole = Field(100_000, ge=1, le=10**9, description="The most mails that each stream keeps.")
    # It may be so short because that is how a stream is emptied.
    window_age: Annotated[float, Time("1s")] | None = Field(
        7 * 86400, description="How long a mail is kept after mailflock took it."
    )
    keep_text: bool = Field(
        True,
        description="If false, no text is stored, and addresses and Message-IDs only as digests.",
    )
    keep_excerpts: bool = Field(
        True, description="If false, no text of a body is stored, and batches show no template."
    )
    # The MIME parser takes no more than 100 MB.
    max_mail_bytes: Annotated[int, Size(most="99MB")] = Field(
        MAX_MAIL_BYTES, description="Larger mails are refused."
    )
    max_bulk_bytes: Annotated[int, Size()] = Field(2**30, description="Larger bulk posts are refused.")
    host: Host = Field("127.0.0.1", description="The address to listen on.")
    port: Whole = Field(8425, ge=0, le=65535, description="The port to listen on. 0 picks a free one.")
    url: HttpUrl | None = Field(
        None, description="Where commands such as `verdict` find the service, if not at `host` and `port`."
    )
    workers: Whole = Field(
        1, ge=1, le=256, description="Processes that serve requests. Use one for each core."
    )
    max_connections: Whole = Field(
        1000, ge=1, description="HTTP connections of each worker. Past it, the one idle longest is closed."
    )
    allowed_hosts: Listed[Site] = Field(
        (), description="Further names to accept in Host and Origin headers, such as a reverse proxy's."
    )
    trusted_proxies: Listed[Network] = Field(
        (), description="Reverse proxies whose `X-Forwarded-For` names the client, as in the audit trail."
    )
    path_prefix: Annotated[str, AfterValidator(_path_prefix)] = Field(
        "",
        description="The path under which a proxy serves the console and the API, such as `/mailflock`.",
    )
    submit_token: Secret | None = Field(None, description="Lets a client post mail, and read the metrics.")
    report_token: Secret | None = Field(None, description="Lets a client pass on users' reports.")
    agent_token: Secret | None = Field(None, description="Lets the agent of a mail host ask for its work.")
    helpdesk_token: Secret | None = Field(
        None, description="Lets a person look up mail, and release a single one."
    )
    read_token: Secret | None = Field(None, description="Lets a client see everything, and change nothing.")
    admin_token: Secret | None = Field(
        None,
        description="Lets a client do everything. Without it, the service [makes one](running.md#tokens).",
    )
    tokens: Tables[Token] = Field(
        (), description="Further tokens, which can have a name and be limited to streams."
    )

    @property
    def all_tokens(self) -> list[Token]:
        named = {role: getattr(self, f"{role}_token") for role in ROLES}
        return [*(Token(token=token, role=role) for role, token in named.items() if token), *self.tokens]

    @model_validator(mode="after")
    def _check_tokens(self) -> Self:
        tokens = self.all_tokens
        if len({each.token for each in tokens}) < len(tokens):
            raise ValueError("two tokens are the same; each role needs its own")
        for name in (name for each in tokens for name in each.streams or ()):
            if name not in self.streams:
                raise ValueError(f"a token is limited to the stream {name!r}, which is not in `streams`")
        return self

    @model_validator(mode="after")
    def _check_outbound_stream(self) -> Self:
        if self.outbound_stream not in (None, *self.streams):
            raise ValueError(f"`outbound_stream` is {self.outbound_stream!r}, which is not in `streams`")
        return self
