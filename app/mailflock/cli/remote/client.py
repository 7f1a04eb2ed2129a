"""The client of the commands that ask the service. They never open the store, so they run on any host."""

import sys
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any
from urllib.parse import quote

import typer

from mailflock.errors import InputError, MailflockError, NotFoundError, StoreError
from mailflock.server.outgoing import client_options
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
        tokens = [
            each.token.get_secret_value() for each in settings.all_tokens if each.role in (role, "admin")
        ]
        self._role, self._seconds = role, seconds
        self._headers = {"Authorization": f"Bearer {tokens[0]}"} if tokens else {}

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
                headers=self._headers,
                timeout=self._seconds,
                **client_options(self._url) if self._url.startswith("https") else {"trust_env": False},
            )
        except httpx.HTTPError as error:
            raise MailflockError(f"cannot reach the service at {self._url}: {error}; see --url") from error
        if answer.status_code == 401:
            variable = f"MAILFLOCK_{self._role.upper()}_TOKEN"
            raise AccessError(f"the service wants its {self._role} token: set {variable}, or give --config")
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
