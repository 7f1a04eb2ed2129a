"""From a request to the service, and to the stream or batch that it names."""

from fastapi import HTTPException, Request

from mailflock.api.access import Caller
from mailflock.errors import NotFoundError
from mailflock.service.worker import Service
from mailflock.window.ids import split_id
from mailflock.window.stream import Stream


def service_of(request: Request) -> Service:
    service: Service = request.app.state.worker.service
    return service


def stream_for(service: Service, name: str, caller: Caller) -> Stream:
    if not caller.may_use(name):
        raise HTTPException(403, f"the token is not for the stream {name!r}")
    return service.detector.stream(name)


def locate(service: Service, kind: str, public_id: str, caller: Caller) -> tuple[Stream, bytes]:
    """The stream that an id names, and the id as it is stored there."""
    parts = split_id(public_id)
    if not parts:
        raise missing(kind, public_id)
    return stream_for(service, parts[0], caller), parts[1]


def missing(kind: str, public_id: str) -> NotFoundError:
    return NotFoundError(
        f"there is no {kind} {public_id!r} in the window; it may have aged out or been erased"
    )
