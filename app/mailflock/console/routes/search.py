"""The search page."""

from typing import Annotated, Any, Literal

from fastapi import Query, Response
from fastapi.responses import RedirectResponse

from mailflock.console.context import SignedIn
from mailflock.console.guard import guarded_router
from mailflock.console.searching import found_by, mails_with_id, page_of_id, wanted_in
from mailflock.web.schemas.facts import Cursor, from_cursor
from mailflock.window import sort_keys
from mailflock.window.queries import BatchFilter, list_batches, search_mails

router = guarded_router()

_ROWS = 20

Typed = Annotated[str, Query(max_length=1000)]


@router.get("/search")
async def search(
    context: SignedIn, q: Typed = "", only: Literal["batches", "mails"] | None = None, cursor: Cursor = None
) -> Response:
    """`cursor` goes on with the list that `only` names."""
    text, window, after = wanted_in(q), context.stream.window, from_cursor(cursor) if only else None
    if path := await context.run(lambda: page_of_id(context.streams, text)):
        return RedirectResponse(path, 303)

    def facts() -> dict[str, Any]:
        by_id = mails_with_id(context.streams, text) if text and not only else {}
        batches = mails = None
        if text and not by_id and only != "mails":
            batches = list_batches(context.stream, "size", BatchFilter(text=text), _ROWS, after)
        if text and not by_id and only != "batches":
            mails = search_mails(window, sort_keys.ARRIVALS, text, _ROWS, after)
        return {
            "q": q,
            "text": text,
            "by_id": by_id,
            "batches": batches,
            "found": {each.batch.id: found_by(each, text) for each in batches.items} if batches else {},
            "mails": mails,
            "reached": sort_keys.arrival_in(mails.cursor) / 1e6 if mails and mails.cursor else None,
        }

    return await context.page("search", facts)
