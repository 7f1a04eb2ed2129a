"""Routes that find and erase mails."""

from typing import Annotated, Any

from fastapi import APIRouter, Query, Request, Response
from fastapi.responses import JSONResponse

from mailflock.engine.member import bare
from mailflock.errors import InputError
from mailflock.features.privacy import erasure
from mailflock.features.search.period import ALWAYS
from mailflock.features.search.searching import Search, search
from mailflock.server.api.parameters import AnyStream, During
from mailflock.server.service import Service
from mailflock.server.web.access import Admitted, open_to
from mailflock.server.web.locating import (
    author_of,
    load_batch,
    load_mail,
    locate,
    service_of,
    streams_for,
)
from mailflock.server.web.schemas.facts import (
    Cursor,
    Erased,
    FoundMails,
    Limit,
    MailFacts,
    from_cursor,
    to_cursor,
)
from mailflock.store.queries import missing

router = APIRouter(prefix="/v1/mails", tags=["mails"])

_SCRUB_SECONDS = 0.5
_PENDING: dict[int | str, dict[str, Any]] = {202: {"description": "Erased, but not yet overwritten"}}


@router.get("")
@open_to("helpdesk", "read")
async def find(
    request: Request,
    caller: Admitted,
    period: During,
    q: Annotated[
        str, Query(description="Words of the subject or sender, an address, a domain, a hash or an id.")
    ] = "",
    link_domain: str = "",
    recipient: str = "",
    sender: str = "",
    batch_id: Annotated[str, Query(description="Only this batch's mails.")] = "",
    stream: AnyStream = None,
    limit: Limit = 50,
    cursor: Cursor = None,
) -> FoundMails:
    """Searches the window, and lists the latest mail first."""
    service = service_of(request)
    if not (q + link_domain + recipient + sender).strip() and period == ALWAYS:
        raise InputError("say what to search for: `q`, `link_domain`, `recipient`, `sender` or a period")
    streams, batch = streams_for(service, stream, caller), None
    if batch_id:
        own, batch = await load_batch(service, batch_id, caller)
        streams = [own]
    wanted = Search(q, link_domain, recipient, batch, sender=sender, period=period)
    found = await service.run(lambda: search(streams, wanted, limit, from_cursor(cursor)))
    items = [MailFacts.of(member, name) for name, member in found.mails]
    return FoundMails(
        items=items, next_cursor=to_cursor(found.cursor), total=found.total, total_is_exact=found.is_exact
    )


@router.get("/{mail_id}")
@open_to("helpdesk", "read")
async def get_mail(request: Request, caller: Admitted, mail_id: str) -> MailFacts:
    """Returns a mail, and the batch that it is in now."""
    stream, member = await load_mail(service_of(request), mail_id, caller)
    return MailFacts.of(member, stream.name)


@router.delete("/{mail_id}", status_code=204, responses=_PENDING)
async def erase_mail(request: Request, caller: Admitted, mail_id: str) -> Response:
    """Erases a mail and its fingerprint, also from verdicts and corrections. Its batch keeps only counts."""
    service = service_of(request)
    stream, stored_id = locate(service, "mail", mail_id, caller)

    def erase() -> bool:
        # Only the window shows that a mail is the stream's own, and not borrowed from another customer.
        streams = service.streams if stream.mails([stored_id]) else streams_for(service, None, caller)
        return erasure.erase_mail(stream, stored_id, author_of(request, caller, ""), streams)

    if not await service.run(erase):
        raise missing("mail", mail_id)
    return await _not_yet_overwritten(service, 1) or Response(status_code=204)


@router.delete("", response_model=Erased, responses=_PENDING)
async def erase_address(
    request: Request,
    caller: Admitted,
    address: Annotated[str, Query(pattern=r"^\S+@\S+$")],
    stream: AnyStream = None,
) -> Erased | Response:
    """Erases every mail from or to an address."""
    service = service_of(request)
    streams, author = streams_for(service, stream, caller), author_of(request, caller, "")
    name = bare(address).lower()
    erased = await service.run(
        lambda: sum(erasure.erase_address(each, name, author, service.streams) for each in streams)
    )
    return await _not_yet_overwritten(service, erased) or Erased(erased=erased)


async def _not_yet_overwritten(service: Service, erased: int) -> Response | None:
    if await service.run(lambda: service.health.scrub(_SCRUB_SECONDS), may_shed=False):
        return None
    detail = (
        "erased, but still in the SQLite file, which another program is reading; it is overwritten after that"
    )
    return JSONResponse({"erased": erased, "detail": detail}, 202)
