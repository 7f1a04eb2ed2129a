"""Shows the search page, and the trace."""

from collections.abc import Sequence
from typing import Any

from fastapi import Response

from mailflock.console.context import Context, SignedIn, redirect_to
from mailflock.console.guard import guarded_router
from mailflock.console.period import When
from mailflock.engine.batch import LoadedBatch
from mailflock.engine.ids import public_id, split_id
from mailflock.features.search.period import ALWAYS
from mailflock.features.search.searching import Found, Search, search, wanted_in
from mailflock.features.search.tracing import oldest_mail, trace
from mailflock.server.web.access import open_to
from mailflock.server.web.schemas.facts import Cursor, from_cursor
from mailflock.store.queries import find_batch
from mailflock.store.stream import Stream

router = guarded_router()

_ROWS, _BATCHES = 20, 8


@router.get("/search")
@open_to("helpdesk", "read")
async def search_page(context: SignedIn, when: When, q: str = "", cursor: Cursor = None) -> Response:
    text = wanted_in(q)
    if path := await context.run(lambda: _page_of_id(context.streams, text)):
        return redirect_to(context.request, path)

    def facts() -> dict[str, Any]:
        wanted, is_asked = Search(q, period=when.period), text or when.period != ALWAYS
        found = search(context.streams, wanted, _ROWS, from_cursor(cursor)) if is_asked else None
        batches = batches_in(found, context, _BATCHES) if found and not cursor else []
        return {
            "q": q,
            "when": when.query,
            "text": text,
            "found": found,
            "batches": [each for each in batches if each[1].batch.size > 1],
        }

    return await context.page("search", facts)


@router.get("/trace")
@open_to("helpdesk", "read")
async def trace_page(
    context: SignedIn,
    when: When,
    recipient: str = "",
    sender: str = "",
    subject: str = "",
    cursor: Cursor = None,
) -> Response:
    def facts() -> dict[str, Any]:
        wanted = Search(subject, recipient=recipient, sender=sender, period=when.period)
        is_asked = (recipient + sender + subject).strip()
        return {
            "asked": {"recipient": recipient, "sender": sender, "subject": subject},
            "when": when.query,
            "page": trace(context.streams, wanted, _ROWS, from_cursor(cursor)) if is_asked else None,
            "oldest": oldest_mail(context.streams),
        }

    return await context.page("trace", facts)


def batches_in(found: Found, context: Context, limit: int | None) -> list[tuple[str, LoadedBatch, int]]:
    """Returns the batches with the most matches, each with its stream's name and that number."""
    return [
        (name, loaded, count)
        for (name, batch_id), count in found.batches.most_common(limit)
        for loaded in context.service.detector.stream(name).batches([batch_id])
    ]


def _page_of_id(streams: Sequence[Stream], text: str) -> str | None:
    """Returns the path of the mail or batch that has this id, if there is one."""
    name, stored = split_id(text) or ("", b"")
    for stream in streams:
        if stream.name == name and stream.mails([stored]):
            return f"/mails/{public_id(name, stored)}"
        if stream.name == name and (loaded := find_batch(stream, stored)):
            return f"/batches/{public_id(name, loaded.batch.id)}"
    return None
