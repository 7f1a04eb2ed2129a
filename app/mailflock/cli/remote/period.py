"""The options `--since` and `--until` of the commands that list."""

import math
import time
from datetime import UTC, datetime
from typing import Annotated, Any

import typer

_WHEN = "Such as 2026-03-02, '2026-03-02 10:00' (UTC), or 2h for two hours ago."
Since = Annotated[str, typer.Option(metavar="TIME", help=_WHEN, show_default=False)]
Until = Annotated[str, typer.Option(metavar="TIME", help="Up to and including this.", show_default=False)]


def period_of(since: str, until: str) -> dict[str, Any]:
    """Returns the parameters of a period, as the API takes them."""
    # Here, so that other commands do not pay for the store's modules.
    from mailflock.features.search.period import period_typed

    ends = period_typed(since, until, time.time())._asdict().items() if since or until else ()
    return {name: datetime.fromtimestamp(end, UTC).isoformat() for name, end in ends if end < math.inf}
