"""Lists and edits a stream's common blocks."""

from typing import Any

from fastapi import Response

from mailflock.console.context import Context, SignedIn
from mailflock.console.forms import form_of
from mailflock.console.guard import guarded_router
from mailflock.errors import InputError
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
    return await _list(context, cursor, WantedBlock(text=""))


@router.post("/common-blocks")
async def add(context: SignedIn) -> Response:
    form, keep_text = await form_of(context.request, WantedBlock), context.service.settings.keep_text
    try:
        block = blocks.block_typed(form.kind, form.text)
    except InputError as error:
        page = await _list(context, None, form, str(error))
        page.status_code = 422
        return page
    await context.run(lambda: blocks.add(context.stream, block, context.author(""), keep_text=keep_text))
    return context.to_list("/common-blocks", "added")


@router.post("/common-blocks/{named}/strike")
async def strike(context: SignedIn, named: str) -> Response:
    await context.run(lambda: blocks.strike(context.stream, _key(context, named), context.author("")))
    return context.to_list("/common-blocks", "struck")


@router.post("/common-blocks/{named}/forget")
async def forget(context: SignedIn, named: str) -> Response:
    key = _key(context, named)
    return await context.take_off(
        "/common-blocks", "removed", lambda: blocks.forget(context.stream, key, context.author(""))
    )


async def _list(context: Context, cursor: str | None, draft: WantedBlock, refusal: str = "") -> Response:
    def facts() -> dict[str, Any]:
        page = COMMON_BLOCKS.page(context.stream, b"", _ROWS, from_cursor(cursor))
        rows = [BlockFacts.of(*each, context.stream.name) for each in page.items]
        return {"rows": rows, "cursor": page.cursor, "draft": draft, "refusal": refusal}

    return await context.page("common_blocks", facts)


def _key(context: Context, named: str) -> bytes:
    return context.stored_id("common block", named)[-KEY_BYTES:]
