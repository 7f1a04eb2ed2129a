"""The small JSON bodies of admin requests. Any content type will do, so that `curl -d` works as typed."""

from typing import Annotated, TypeVar

from fastapi import Request
from pydantic import BaseModel, ConfigDict, Field, ValidationError

from mailflock.errors import TooLargeError
from mailflock.reading.mailboxes.mbox import BYTE_ORDER_MARK
from mailflock.server.web.problems import invalid

_MAX_BYTES = 64 * 1024

Note = Annotated[str, Field(max_length=1000, description="For the audit trail.")]
Parsed = TypeVar("Parsed", bound=BaseModel)


class Noted(BaseModel):
    model_config = ConfigDict(extra="forbid")

    note: Note = ""


async def small_body(request: Request, limit: int) -> bytes:
    """Returns the body, and keeps it with the request, as it is part of what makes another a repeat."""
    body = b""
    async for block in request.stream():
        body += block
        if len(body) > limit:
            raise TooLargeError(f"the body is larger than the limit of {limit:,} bytes")
    request.state.body = body
    return body


async def json_body(request: Request, kind: type[Parsed]) -> Parsed:
    body = await small_body(request, _MAX_BYTES)
    try:
        return kind.model_validate_json(body.removeprefix(BYTE_ORDER_MARK) or b"{}")
    except ValidationError as error:
        raise invalid(error.errors()) from error
