"""Serves the downloads: lists as CSV, and a batch's queue ids."""

from collections.abc import AsyncIterator, Callable, Sequence
from functools import partial
from typing import TypeVar

from fastapi import Response
from fastapi.responses import PlainTextResponse, StreamingResponse

from mailflock.console import spreadsheet
from mailflock.console.context import Context, SignedIn
from mailflock.console.guard import guarded_router
from mailflock.console.period import When
from mailflock.console.spreadsheet import BATCH_COLUMNS, MAIL_COLUMNS, batch_lines, mail_lines
from mailflock.engine.member import Member
from mailflock.features.incidents.queue_ids import queue_ids
from mailflock.features.search.lists import alerts_during, trail_during, verdicts_during
from mailflock.features.search.period import ALWAYS
from mailflock.features.search.searching import Search, search
from mailflock.server.web.access import open_to
from mailflock.store import sort_keys
from mailflock.store.queries import BatchFilter, batch_named, list_batches
from mailflock.store.stream import Stream
from mailflock.store.tables import Page

router = guarded_router()

Item = TypeVar("Item")
_STEP = 500


@router.get("/batches.csv")
@open_to("read")
async def batches(context: SignedIn, when: When, sort: sort_keys.Sort = "size") -> Response:
    wanted = BatchFilter(since=when.period.since, until=when.period.until)
    read = partial(list_batches, context.stream, sort, wanted, _STEP)
    return await _csv(context, f"{context.stream.name}-batches", BATCH_COLUMNS, batch_lines, read)


@router.get("/verdicts.csv")
@open_to("read")
async def verdicts(context: SignedIn, when: When) -> Response:
    read = partial(verdicts_during, context.stream, when.period, _STEP)
    return await _csv(context, f"{context.stream.name}-verdicts", BATCH_COLUMNS, batch_lines, read)


@router.get("/audit.csv")
@open_to("read")
async def audit_trail(context: SignedIn, when: When) -> Response:
    read = partial(trail_during, context.stream, None, when.period, _STEP)
    return await _csv(
        context, f"{context.stream.name}-audit", spreadsheet.AUDIT_COLUMNS, spreadsheet.audit_lines, read
    )


@router.get("/alerts.csv")
@open_to("read")
async def alerts(context: SignedIn, when: When) -> Response:
    read = partial(alerts_during, context.streams, when.period, _STEP)
    return await _csv(context, "alerts", spreadsheet.ALERT_COLUMNS, spreadsheet.alert_lines, read)


@router.get("/mails.csv")
@open_to("read")
async def mails(context: SignedIn, when: When, q: str = "") -> Response:
    """Exports the stream's mails, or those that a search finds in all the user's streams."""
    is_search = q or when.period != ALWAYS
    read = partial(
        _matches, context.streams if is_search else [context.stream], Search(q, period=when.period)
    )
    return await _csv(
        context,
        "found-mails" if is_search else f"{context.stream.name}-mails",
        MAIL_COLUMNS,
        mail_lines,
        read,
    )


@router.get("/batches/{named}/mails.csv")
@open_to("read")
async def members(context: SignedIn, named: str, q: str = "") -> Response:
    loaded = await context.run(lambda: batch_named(context.stream, context.stored_id("batch", named)))
    read = partial(_matches, [context.stream], Search(q, batch=loaded))
    return await _csv(context, named, MAIL_COLUMNS, mail_lines, read)


@router.get("/batches/{named}/queue-ids.txt")
@open_to("read")
async def queued(context: SignedIn, named: str, server: str | None = None) -> Response:
    batch_id = context.stored_id("batch", named)
    ids = await context.run(
        lambda: queue_ids(
            context.stream, batch_id, server, context.service.detector.model, context.service.settings.margin
        )
    )
    name = f"{named}-queue-ids.txt"
    return PlainTextResponse("".join(f"{each}\n" for each in ids), headers=_saved_as(name))


def _matches(streams: list[Stream], wanted: Search, cursor: bytes | None) -> Page[tuple[str, Member]]:
    found = search(streams, wanted, 2 * _STEP, cursor)
    return Page(found.mails, found.cursor)


async def _csv(
    context: Context,
    name: str,
    columns: Sequence[str],
    lines_of: Callable[[list[Item], str], str],
    read: Callable[[bytes | None], Page[Item]],
) -> Response:
    def step(cursor: bytes | None) -> tuple[str, bytes | None]:
        page = read(cursor)
        return lines_of(page.items, context.stream.name), page.cursor

    async def blocks(lines: str, cursor: bytes | None) -> AsyncIterator[str]:
        yield spreadsheet.heading(columns) + lines
        while cursor:
            lines, cursor = await context.service.run(partial(step, cursor), may_shed=False)
            yield lines

    first = await context.run(lambda: step(None))  # While a page can still say that the store is down.
    return StreamingResponse(blocks(*first), media_type="text/csv", headers=_saved_as(f"{name}.csv"))


def _saved_as(name: str) -> dict[str, str]:
    return {"Content-Disposition": f'attachment; filename="{name}"'}
