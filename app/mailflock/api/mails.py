"""Routes that find and erase mails."""

from typing import Annotated

from fastapi import APIRouter, Query, Request

from mailflock.api.parameters import AnyStream
from mailflock.errors import InputError
from mailflock.operations import erasure
from mailflock.operations.searching import Search, search
from mailflock.settings import DEFAULT_STREAM
from mailflock.web.access import Admin
from mailflock.web.locating import (
    author_of,
    load_batch,
    load_mail,
    locate,
    service_of,
    stream_for,
    streams_for,
)
from mailflock.web.schemas.facts import Cursor, Erased, FoundMails, Limit, MailFacts, from_cursor, to_cursor
from mailflock.window.member import bare, message_id_in
from mailflock.window.queries import find_mails
from mailflock.window.records.aliases import missing

router = APIRouter(prefix="/v1/mails", tags=["mails"])


@router.get("")
async def find(
    request: Request,
    caller: Admin,
    message_id: str = "",
    queue_id: str = "",
    q: Annotated[
        str, Query(description="Words of the subject or sender, an address, a domain, a hash or an id.")
    ] = "",
    link_domain: str = "",
    recipient: str = "",
    batch_id: Annotated[str, Query(description="Only this batch's mails.")] = "",
    stream: Annotated[
        str, Query(description="If not given, a search covers all the token's.")
    ] = DEFAULT_STREAM,
    limit: Limit = 50,
    cursor: Cursor = None,
) -> FoundMails:
    """Searches, the latest first. Or else gives all mails with a Message-ID, a queue id, or both."""
    service, ids = service_of(request), (message_id_in(message_id), bare(queue_id))
    if any(ids) == bool((q + link_domain + recipient).strip()):
        raise InputError("give a `message_id` or a `queue_id`; or else `q`, `link_domain` or `recipient`")
    if any(ids):
        window = stream_for(service, stream, caller).window
        items = [MailFacts.of(each, stream) for each in await service.run(lambda: find_mails(window, *ids))]
        return FoundMails(items=items, next_cursor=None, total=len(items), total_is_exact=True)
    streams, batch = streams_for(service, request.query_params.get("stream"), caller), None
    if batch_id:
        own, batch = await load_batch(service, batch_id, caller)
        streams = [own]
    wanted = Search(q, link_domain, recipient, batch)
    found = await service.run(lambda: search(streams, wanted, limit, from_cursor(cursor)))
    items = [MailFacts.of(member, name) for name, member in found.mails]
    return FoundMails(
        items=items, next_cursor=to_cursor(found.cursor), total=found.total, total_is_exact=found.is_exact
    )


@router.get("/{mail_id}")
async def get_mail(request: Request, caller: Admin, mail_id: str) -> MailFacts:
    """A mail, and the batch that it is in now."""
    stream, member = await load_mail(service_of(request), mail_id, caller)
    return MailFacts.of(member, stream.name)


@router.delete("/{mail_id}", status_code=204)
async def erase_mail(request: Request, caller: Admin, mail_id: str) -> None:
    """Erases a mail and its fingerprint, also from verdicts and corrections. Its batch keeps only counts."""
    service = service_of(request)
    stream, stored_id = locate(service, "mail", mail_id, caller)
    if not await service.run(lambda: erasure.erase_mail(stream, stored_id, author_of(request, caller, ""))):
        raise missing("mail", mail_id)
    await service.run(service.detector.scrub, may_shed=False)


@router.delete("")
async def erase_address(
    request: Request,
    caller: Admin,
    address: Annotated[str, Query(pattern=r"^\S+@\S+$")],
    stream: AnyStream = None,
) -> Erased:
    """Erases every mail from or to an address."""
    service = service_of(request)
    streams, author = streams_for(service, stream, caller), author_of(request, caller, "")
    erased = await service.run(
        lambda: sum(erasure.erase_address(each, bare(address).lower(), author) for each in streams)
    )
    await service.run(service.detector.scrub, may_shed=False)
    return Erased(erased=erased)
