"""From a request to the service, and to the stream or batch that it names."""

import os

from fastapi import HTTPException, Request

from mailflock.engine.batch import LoadedBatch
from mailflock.engine.ids import split_id
from mailflock.engine.member import Member
from mailflock.errors import InputError
from mailflock.features.audit.trail import Author
from mailflock.features.verdicts.across_streams import Campaign
from mailflock.reading.digests import digest
from mailflock.server.service import Service
from mailflock.server.web.access import Caller
from mailflock.store.queries import batch_named, missing
from mailflock.store.stream import Stream


def service_of(request: Request) -> Service:
    service: Service = request.app.state.worker.service
    return service


def stream_for(service: Service, name: str, caller: Caller) -> Stream:
    if not caller.may_use(name):
        raise HTTPException(403, "the token is not for that stream")
    return service.detector.stream(name)


def streams_for(service: Service, name: str | None, caller: Caller) -> list[Stream]:
    """Returns the stream that is named, or else all that the caller may use."""
    permitted = [each for each in service.streams if caller.may_use(each.name)]
    return permitted if name is None else [stream_for(service, name, caller)]


def locate(service: Service, kind: str, public_id: str, caller: Caller) -> tuple[Stream, bytes]:
    """Returns the stream that an id names, and the id as it is stored there."""
    parts = split_id(public_id)
    if not parts:
        raise missing(kind, public_id)
    return stream_for(service, parts[0], caller), parts[1]


async def load_batch(service: Service, batch_id: str, caller: Caller) -> tuple[Stream, LoadedBatch]:
    stream, stored_id = locate(service, "batch", batch_id, caller)
    return stream, await service.run(lambda: batch_named(stream, stored_id))


async def load_mail(service: Service, mail_id: str, caller: Caller) -> tuple[Stream, Member]:
    stream, stored_id = locate(service, "mail", mail_id, caller)
    for member in await service.run(lambda: stream.mails([stored_id])):
        return stream, member
    raise missing("mail", mail_id)


def author_of(request: Request, caller: Caller, note: str) -> Author:
    name = f"{caller.name} from {request.client.host}" if request.client else caller.name
    seen = frozenset(request.query_params.get("seen", "").replace(",", " ").split())
    if "seen" in request.query_params and not seen:
        raise InputError("`seen` is empty; give the state that you saw, or leave it out")
    asked = (
        caller.name,
        request.method,
        request.url.path,
        request.url.query,
        getattr(request.state, "body", b""),
    )
    token = digest(repr(asked), 8) if seen else os.urandom(8)
    return Author(name, note, seen, token)


def campaign_of(service: Service, batch_id: str, caller: Caller) -> Campaign:
    return Campaign(
        *locate(service, "batch", batch_id, caller),
        streams_for(service, None, caller),
        service.detector.model,
    )
