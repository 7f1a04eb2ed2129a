"""Routes that find and erase mails."""

from typing import Annotated

from fastapi import APIRouter, Query, Request

from mailflock.api.access import Admin
from mailflock.api.answers import Erased, Listing, MailFacts
from mailflock.api.service import locate, missing, service_of, stream_for
from mailflock.errors import InputError
from mailflock.settings import DEFAULT_STREAM
from mailflock.window.member import bare
from mailflock.window.queries import find_mails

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
    service = service_of(request)
    stream, stored_id = locate(service, "mail", mail_id, caller)
    for member in await service.run(lambda: stream.window.mails([stored_id])):
        return MailFacts.of(member, stream.name)
    raise missing("mail", mail_id)


@router.delete("/{mail_id}", status_code=204)
async def erase_mail(request: Request, caller: Admin, mail_id: str) -> None:
    """Erases a mail and its fingerprint. Its batch keeps only counts."""
    service = service_of(request)
    stream, stored_id = locate(service, "mail", mail_id, caller)
    if not await service.run(lambda: stream.remove([stored_id])):
        raise missing("mail", mail_id)
    await service.run(service.detector.scrub, may_shed=False)


@router.delete("")
async def erase_address(
    request: Request,
    caller: Admin,
    address: Annotated[str, Query(pattern=r"^\S+@\S+$")],
    stream: Annotated[str | None, Query(description="If none, every stream that the token is for.")] = None,
) -> Erased:
    """Erases every mail from or to an address."""
    service = service_of(request)
    permitted = [each for each in service.streams if caller.may_use(each.name)]
    streams = permitted if stream is None else [stream_for(service, stream, caller)]
    erased = await service.run(lambda: sum(each.remove_involving(bare(address).lower()) for each in streams))
    await service.run(service.detector.scrub, may_shed=False)
    return Erased(erased=erased)
