"""The client of the commands that ask the service. They never open the store, so they run on any host."""

import sys
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any
from urllib.parse import quote, unquote

import typer

from mailflock.errors import InputError, MailflockError, NotFoundError, StoreError
from mailflock.server.outgoing import client_options
from mailflock.server.tokens import FILE_HEADER, is_loopback, token_in
from mailflock.settings import load_settings
from mailflock.settings.core import Role

if TYPE_CHECKING:
    import httpx

Url = Annotated[
    str | None,
    typer.Option("--url", metavar="URL", help="The service.", show_default="http://127.0.0.1:8425"),
]
BatchId = Annotated[str, typer.Argument(metavar="BATCH", help="A batch's id.")]
StreamName = Annotated[str, typer.Option(metavar="NAME", help="The stream.")]
AnyStream = Annotated[str | None, typer.Option(metavar="NAME", help="The stream.", show_default="all")]
Expiry = Annotated[
    str | None, typer.Option(metavar="TIME", help="Such as 12h, 7d or never.", show_default="never")
]
Note = Annotated[str, typer.Option(metavar="TEXT", help="For the audit trail.", show_default=False)]
Limit = Annotated[int, typer.Option(metavar="N", min=1, help="The most rows to show.")]

# The most that the service takes in one note of held or recalled mail.
MOST_AT_ONCE = 100
# A merge of a very large batch answers only when it is done.
_SECONDS = 300
_WILDCARDS = {"0.0.0.0": "127.0.0.1", "::": "::1"}


class AccessError(MailflockError):
    """The token is missing or wrong."""


_ERRORS = {403: AccessError, 404: NotFoundError, 500: MailflockError, 503: StoreError}


class Client:
    def __init__(
        self, config: Path | None, url: str | None, role: Role = "admin", seconds: float = _SECONDS
    ) -> None:
        settings = load_settings(config, url=url)
        host = _WILDCARDS.get(settings.host, settings.host)
        self._url = str(
            settings.url or f"http://{f'[{host}]' if ':' in host else host}:{settings.port}"
        ).rstrip("/")
        # A person's shell may have only the token of a lesser role, which the service then judges.
        roles = ("admin", "read", "helpdesk") if role == "admin" else (role, "admin")
        tokens = (each.token for wanted in roles for each in settings.all_tokens if each.role == wanted)
        # httpx would load all authorities for each request, even for plain HTTP, which has nothing to verify.
        is_plain = self._url.startswith("http:")
        self._options = {"trust_env": False, "verify": False} if is_plain else client_options(self._url)
        self._role, self._seconds = role, seconds
        self._token = token.get_secret_value() if (token := next(tokens, None)) else None

    def ask(self, method: str, *path: str, body: object = None, **query: Any) -> "httpx.Response":
        """Sends a request, and raises if it fails. Bytes go as they are, and any other body as JSON."""
        import httpx  # Here, so that a scan does not pay for it.

        url = "/".join([self._url, "v1", *(quote(each.strip(), safe="") for each in path)])
        given = {name: value for name, value in query.items() if value not in (None, "")}
        try:
            answer = httpx.request(
                method,
                url,
                params=given,
                content=body if isinstance(body, bytes) else None,
                json=None if isinstance(body, bytes) else body,
                headers={"Authorization": f"Bearer {self._token}"} if self._token else {},
                timeout=self._seconds,
                **self._options,
            )
        except httpx.HTTPError as error:
            raise MailflockError(f"cannot reach the service at {self._url}: {error}; see --url") from error
        file = Path(unquote(answer.headers.get(FILE_HEADER, ""), errors="surrogateescape"))
        if answer.status_code in (401, 403) and file.name and is_loopback(answer.url.host):
            own = token_in(file, answer.url.port or 80)
            if own and own != self._token:
                self._token = own
                return self.ask(method, *path, body=body, **query)
        if answer.status_code == 401:
            advice = f"set MAILFLOCK_{self._role.upper()}_TOKEN, or give --config"
            if file.name:
                advice = f"run this on its host as a user who can read {str(file)!r}, or {advice}"
            raise AccessError(f"the service wants its {self._role} token: {advice}")
        if answer.headers.get("content-type") == "application/problem+json":
            raise _ERRORS.get(answer.status_code, InputError)(answer.json()["detail"])
        if not answer.is_success:
            raise MailflockError(f"{self._url} answered {answer.status_code}; is that mailflock?")
        return answer

    def items(self, *path: str, limit: int = sys.maxsize, **query: Any) -> Iterator[Any]:
        cursor = None
        while limit > 0:
            page = self.ask("GET", *path, limit=min(limit, 1000), cursor=cursor, **query).json()
            yield from page["items"]
            limit, cursor = limit - len(page["items"]), page["next_cursor"]
            if not cursor:
                return
