"""A `Context` holds one request to the console: who asks, and about which stream."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Annotated, Any, TypeVar
from urllib.parse import urlencode

from fastapi import Depends, HTTPException, Request
from fastapi.responses import HTMLResponse, RedirectResponse

from mailflock.console.pages import may
from mailflock.console.rendering import render
from mailflock.console.sessions import Session
from mailflock.console.wording import OUTCOMES
from mailflock.engine.ids import public_id, split_id
from mailflock.errors import NotFoundError
from mailflock.features.audit.trail import Author
from mailflock.features.verdicts.across_streams import Campaign
from mailflock.server.service import Service
from mailflock.server.web.access import Caller
from mailflock.server.web.locating import author_of, service_of, stream_for
from mailflock.settings import Settings
from mailflock.store.queries import missing
from mailflock.store.stream import Stream

Result = TypeVar("Result")


def session_in(request: Request) -> Session | None:
    """Returns the session that the guard found for this request."""
    return getattr(request.state, "session", None)


def root_of(request: Request) -> str:
    return str(request.app.root_path)


def with_query(path: str, **query: object) -> str:
    given = {name: value.hex() if isinstance(value, bytes) else value for name, value in query.items()}
    return f"{path}?{urlencode({name: value for name, value in given.items() if value})}".rstrip("?")


def redirect_to(request: Request, path: str, **query: object) -> RedirectResponse:
    return RedirectResponse(with_query(root_of(request) + path, **query), 303)


def frame(request: Request) -> dict[str, Any]:
    """Returns what every page shows around its content. It needs no store, which may be down."""
    settings: Settings = request.app.state.worker.settings
    session, root = session_in(request), root_of(request)
    caller, mark = (session.caller, session.mark) if session else (None, "")
    streams = [name for name in dict.fromkeys(settings.streams) if caller and caller.may_use(name)]
    named = _stream_named(request)
    stream = named if named in streams else next(iter(streams), "")

    def url(path: str, **query: object) -> str:
        return with_query(root + path, **{"stream": stream if streams[:1] != [stream] else ""} | query)

    def act(path: str, *states: str) -> str:
        """Returns a form's address, which names its session and the states that its page showed."""
        return with_query(path, s=mark, seen=",".join(states))

    return {
        "is_live": True,
        "is_demo": request.app.state.is_demo,
        "now": request.app.state.worker.now,
        "settings": settings,
        "keep_text": settings.keep_text,
        "user": caller.name if caller and mark else None,
        "is_admin": bool(caller and caller.role == "admin"),
        "may": partial(may, request),
        "streams": streams,
        "stream": stream,
        "risks": request.app.state.worker.risks if caller else [],
        "said": OUTCOMES.get(request.query_params.get("said", "")),
        "root": root,
        "mark": mark,
        "url": url,
        "act": act,
        "with_query": with_query,
        "public_id": public_id,
        "batch_url": lambda batch_id, name=stream: f"{root}/batches/{public_id(name, batch_id)}",
        "mail_url": lambda mail_id, name=stream: f"{root}/mails/{public_id(name, mail_id)}",
        "batch_name": lambda batch_id: batch_id.hex()[:6],
    }


@dataclass(frozen=True, slots=True)
class Context:
    request: Request
    caller: Caller
    service: Service
    stream: Stream

    @property
    def streams(self) -> list[Stream]:
        return [each for each in self.service.streams if self.caller.may_use(each.name)]

    def stored_id(self, kind: str, named: str) -> bytes:
        parts = split_id(named)
        if not parts or parts[0] != self.stream.name:
            raise missing(kind, named)
        return parts[1]

    def campaign(self, batch_id: bytes) -> Campaign:
        return Campaign(self.stream, batch_id, self.streams, self.service.detector.model)

    def author(self, note: str) -> Author:
        return author_of(self.request, self.caller, note.strip())

    async def run(self, work: Callable[[], Result]) -> Result:
        return await self.service.run(work)

    async def page(self, template: str, facts: Callable[[], dict[str, Any]]) -> HTMLResponse:
        return HTMLResponse(await self.run(lambda: render(template, **frame(self.request), **facts())))

    def to_list(self, path: str, outcome: str) -> RedirectResponse:
        """Redirects to a list, which says what the form has done. `outcome` is a key of `OUTCOMES`."""
        return redirect_to(self.request, path, stream=self.stream.name, said=outcome)

    async def take_off(self, path: str, outcome: str, work: Callable[[], object]) -> RedirectResponse:
        """Takes a row off a list, and says so there. Someone else may have done it already."""
        try:
            await self.run(work)
        except NotFoundError:
            outcome = "unchanged"
        return self.to_list(path, outcome)

    def to_batch(self, batch_id: bytes, author: Author) -> RedirectResponse:
        """Redirects to a batch's page, which says what the audit trail shows that the request did."""
        return redirect_to(
            self.request, f"/batches/{public_id(self.stream.name, batch_id)}", done=author.request
        )


async def _context(request: Request) -> Context:
    if not (session := session_in(request)):
        raise HTTPException(401)
    service, caller = service_of(request), session.caller
    name = _stream_named(request) or next(filter(caller.may_use, service.settings.streams), "")
    return Context(request, caller, service, stream_for(service, name, caller))


def _stream_named(request: Request) -> str:
    """Returns the stream that the id in the path names, or else the one in the query."""
    parts = split_id(request.path_params.get("named", ""))
    return parts[0] if parts else request.query_params.get("stream", "")


SignedIn = Annotated[Context, Depends(_context)]
