"""Checks on parameters that several routes share."""

import re
from typing import Annotated

from fastapi import Depends, Header, Query, Request
from pydantic import AwareDatetime, BeforeValidator

from mailflock.errors import InputError
from mailflock.features.search.period import Period, period_between
from mailflock.server.web.access import Admitted

_RFC_3339 = re.compile(r"\d{4}-\d\d-\d\d[Tt ]\d\d:\d\d:\d\d(\.\d+)?([Zz]|[+-]\d\d:\d\d)")


def _written_as_rfc_3339(value: object) -> object:
    # Pydantic would take 20260302 for seconds since 1970.
    if not (isinstance(value, str) and _RFC_3339.fullmatch(value)):
        raise ValueError(
            "give an RFC 3339 time with its timezone, like 2026-03-02T10:00:00Z; in a query, + is %2B"
        )
    return value


Time = Annotated[AwareDatetime, BeforeValidator(_written_as_rfc_3339)]
AnyStream = Annotated[str | None, Query(description="If none, every stream that the token is for.")]
MAX_KEY_CHARS = 256
KEY_MEANING = "A retry with the same key counts once."
IdempotencyKey = Annotated[str | None, Header(max_length=MAX_KEY_CHARS, description=KEY_MEANING)]


async def _seen(
    seen: Annotated[
        str, Query(max_length=100, description="The `state` that you saw; for a merge, both, with a comma.")
    ] = "",
) -> None:
    """Documents the parameter, which `author_of` reads."""


NAMES_STATE = [Depends(_seen)]


async def refuse_unknown_parameters(request: Request, _: Admitted) -> None:
    """Refuses a misspelt filter, which would otherwise widen what a request lists or erases."""
    if not request.query_params:
        return
    operation = request.app.openapi()["paths"][request.scope["route"].path_format][request.method.lower()]
    known = {
        each["name"]: each["schema"] for each in operation.get("parameters", ()) if each["in"] == "query"
    }
    for name in request.query_params:
        if name not in known:
            takes = ", ".join(known) or "none"
            raise InputError(f"there is no query parameter {name!r}; this route takes {takes}")
        if known[name].get("type") != "array" and len(request.query_params.getlist(name)) > 1:
            raise InputError(f"the query parameter {name!r} is given more than once")


async def _period(
    since: Annotated[Time | None, Query(description="At this time or later.")] = None,
    until: Annotated[Time | None, Query(description="Before this time.")] = None,
) -> Period:
    return period_between(*(each.timestamp() if each else None for each in (since, until)))


During = Annotated[Period, Depends(_period)]
