"""Reads the `since` and `until` of a page that lists, as they were typed."""

from typing import Annotated, NamedTuple

from fastapi import Depends, Request

from mailflock.features.search.period import Period, period_typed


class Typed(NamedTuple):
    period: Period
    query: dict[str, str]
    """It is what was typed, for the page's form and its links."""


async def _typed(request: Request, since: str = "", until: str = "") -> Typed:
    return Typed(period_typed(since, until, request.app.state.worker.now), {"since": since, "until": until})


When = Annotated[Typed, Depends(_typed)]
