"""Routes that find and erase mails."""

from typing import Annotated

from fastapi import APIRouter, Query, Request

from mailflock.api.parameters import AnyStream
from mailflock.errors import InputError
from mailflock.operations import erasure
from mailflock.settings import DEFAULT_STREAM
from mailflock.web.access import Admin
from mailflock.web.locating import author_of, load_mail, locate, service_of, stream_for, streams_for
from mailflock.web.schemas.facts import Erased, Listing, MailFacts
from mailflock.window.member import bare
from mailflock.window.queries import find_mails
from mailflock.window.records.aliases import missing

router = APIRouter(prefix="/v1/mails", tags=["mails"])


@router.get("")
async def find(
    request: Request, caller: Admin, message_id: str = "", queue_id: str = "", stream: str = DEFAULT_STREAM
) -> Listing[MailFacts]:
    """The mails with a Message-ID, with a queue id, or with both."""
    service = service_of(request)
    window = stream_for(service, stream, caller).window
    if not bare(message_id) and not bare(queue_id):
        raise InputError("give a `message_id` or a `queue_id`")
    members = await service.run(lambda: find_mails(window, bare(message_id), bare(queue_id)))
    return Listing(items=[MailFacts.of(member, stream) for member in members], next_cursor=None)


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
