"""Reads the `since` and `until` of a route that lists."""

from typing import Annotated

from fastapi import Depends, Query

from mailflock.features.search.period import Period, period_between
from mailflock.server.api.parameters import Time


async def _period(
    since: Annotated[Time | None, Query(description="At this time or later.")] = None,
    until: Annotated[Time | None, Query(description="Before this time.")] = None,
) -> Period:
    return period_between(*(each.timestamp() if each else None for each in (since, until)))


During = Annotated[Period, Depends(_period)]
