"""The route that says what happened to someone's mail."""

from datetime import datetime
from typing import Annotated, Self

from fastapi import APIRouter, Query, Request
from pydantic import BaseModel, Field

from mailflock.engine.ids import public_id
from mailflock.engine.member import Action
from mailflock.features.incidents.incident import Fate
from mailflock.features.search.searching import Search
from mailflock.features.search.tracing import Traced, oldest_mail, trace
from mailflock.server.api.parameters import AnyStream, During
from mailflock.server.web.access import Admitted, open_to
from mailflock.server.web.locating import service_of, streams_for
from mailflock.server.web.schemas.facts import Cursor, Limit, Listing, from_cursor, moment, to_cursor

router = APIRouter(prefix="/v1/trace", tags=["mails"])


class TracedMail(BaseModel):
    mail_id: str
    batch_id: str
    in_window: bool = Field(description="If not, only the record of its hold is left.")
    received_at: datetime
    subject: str
    sender: str | None = Field(description="The address in From, or else the envelope's.")
    recipients: list[str]
    queue_id: str | None
    server: str | None
    action: Action
    reason: str
    fate: Fate = Field(description="What became of it before any recall.")
    recalled_from: list[str] = Field(description="The users in whose Junk folder it now is.")
    held_id: str | None = Field(description="Its id in the list of held mail, while it is held.")
    story: str = Field(description="All of that in plain words.")

    @classmethod
    def of(cls, traced: Traced) -> Self:
        fated, member = traced.fated, traced.fated.member
        return cls(
            mail_id=public_id(traced.stream, member.id),
            batch_id=public_id(traced.stream, member.batch_id),
            in_window=traced.is_in_window,
            received_at=moment(member.time),
            subject=member.subject,
            sender=member.sender or member.mail_from or None,
            recipients=list(member.recipients),
            queue_id=member.queue_id or None,
            server=member.server or None,
            action=member.action,
            reason=member.reason,
            fate=fated.fate,
            recalled_from=sorted(fated.recalled_from),
            held_id=fated.held_id or None,
            story=traced.story,
        )


class Trace(Listing[TracedMail]):
    oldest_mail: dict[str, datetime] = Field(description="By stream. Before it, only held mail is known.")


@router.get("")
@open_to("helpdesk", "read")
async def trace_mail(
    request: Request,
    caller: Admitted,
    period: During,
    recipient: Annotated[str, Query(description="An address in the envelope, To or Cc.")] = "",
    sender: Annotated[str, Query(description="An address, account, domain or name.")] = "",
    subject: Annotated[str, Query(description="Some of its words.")] = "",
    stream: AnyStream = None,
    limit: Limit = 50,
    cursor: Cursor = None,
) -> Trace:
    """Says what became of a recipient's or sender's mail, the latest first. A page may be short."""
    service = service_of(request)
    streams = streams_for(service, stream, caller)
    wanted = Search(subject, recipient=recipient, sender=sender, period=period)
    page, oldest = await service.run(
        lambda: (trace(streams, wanted, limit, from_cursor(cursor)), oldest_mail(streams))
    )
    return Trace(
        items=list(map(TracedMail.of, page.items)),
        next_cursor=to_cursor(page.cursor),
        oldest_mail={name: moment(time) for name, time in oldest.items()},
    )
