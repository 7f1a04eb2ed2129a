"""Reading what the pages' forms post."""

from typing import TypeVar, get_origin
from urllib.parse import parse_qs

from fastapi import Request
from pydantic import BaseModel, ValidationError

from mailflock.errors import TooLargeError
from mailflock.web.problems import invalid

_MAX_BYTES = 256 * 1024

Form = TypeVar("Form", bound=BaseModel)


async def form_of(request: Request, kind: type[Form]) -> Form:
    """A field that is left empty counts as not given."""
    body = b""
    async for block in request.stream():
        body += block
        if len(body) > _MAX_BYTES:
            raise TooLargeError(f"the form is larger than the limit of {_MAX_BYTES:,} bytes")
    lists = {name for name, field in kind.model_fields.items() if get_origin(field.annotation) is list}
    fields = parse_qs(body.decode(errors="replace"))
    try:
        return kind.model_validate(
            {name: each if name in lists else each[-1] for name, each in fields.items()}
        )
    except ValidationError as error:
        raise invalid(error.errors()) from error
