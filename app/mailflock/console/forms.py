"""Reads what the pages' forms post."""

from typing import TypeVar, get_origin
from urllib.parse import parse_qs

from fastapi import Request
from pydantic import BaseModel, ValidationError

from mailflock.server.web.json_body import small_body
from mailflock.server.web.problems import invalid

_MAX_BYTES = 256 * 1024

Form = TypeVar("Form", bound=BaseModel)


async def form_of(request: Request, kind: type[Form]) -> Form:
    """Returns the posted form. A field that is left empty counts as not given."""
    body = await small_body(request, _MAX_BYTES)
    lists = {name for name, field in kind.model_fields.items() if get_origin(field.annotation) is list}
    fields = parse_qs(body.decode(errors="replace"))
    try:
        return kind.model_validate(
            {name: each if name in lists else each[-1] for name, each in fields.items()}
        )
    except ValidationError as error:
        raise invalid(error.errors()) from error
