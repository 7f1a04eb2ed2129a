"""Lists and edits a stream's common blocks."""

from contextlib import suppress
from typing import Any

from fastapi import Response

from mailflock.console.context import Context, SignedIn, redirect_to
from mailflock.console.forms import form_of
from mailflock.console.guard import guarded_router
from mailflock.errors import NotFoundError
from mailflock.features.common_blocks import blocks
from mailflock.features.common_blocks.blocks import COMMON_BLOCKS
from mailflock.reading.layout import KEY_BYTES
from mailflock.server.web.access import open_to
from mailflock.server.web.schemas.common_blocks import BlockFacts, WantedBlock
from mailflock.server.web.schemas.facts import Cursor, from_cursor

router = guarded_router()

_ROWS = 50


@router.get("/common-blocks")
@open_to("read")
async def listed(context: SignedIn, cursor: Cursor = None) -> Response:
    def facts() -> dict[str, Any]:
        page = COMMON_BLOCKS.page(context.stream, b"", _ROWS, from_cursor(cursor))
        return {
            "rows": [BlockFacts.of(*each, context.stream.name) for each in page.items],
            "cursor": page.cursor,
        }

    return await context.page("common_blocks", facts)


@router.post("/common-blocks")
async def add(context: SignedIn) -> Response:
    form, keep_text = await form_of(context.request, WantedBlock), context.service.settings.keep_text
    block = blocks.block_typed(form.kind, form.text)
    await context.run(lambda: blocks.add(context.stream, block, context.author(""), keep_text=keep_text))
    return _to_list(context)


@router.post("/common-blocks/{named}/strike")
async def strike(context: SignedIn, named: str) -> Response:
    await context.run(lambda: blocks.strike(context.stream, _key(context, named), context.author("")))
    return _to_list(context)


@router.post("/common-blocks/{named}/forget")
async def forget(context: SignedIn, named: str) -> Response:
    with suppress(NotFoundError):  # It is gone, as was asked.
        await context.run(lambda: blocks.forget(context.stream, _key(context, named), context.author("")))
    return _to_list(context)


def _key(context: Context, named: str) -> bytes:
    return context.stored_id("common block", named)[-KEY_BYTES:]


def _to_list(context: Context) -> Response:
    return redirect_to(context.request, "/common-blocks", stream=context.stream.name)
