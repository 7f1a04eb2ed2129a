"""Routes for the banners, footers, tags, logos and link domains that a stream has in common."""

from fastapi import APIRouter, Request

from mailflock.engine.ids import split_id
from mailflock.errors import NotFoundError
from mailflock.features.common_blocks import blocks
from mailflock.features.common_blocks.blocks import COMMON_BLOCKS
from mailflock.reading.layout import KEY_BYTES
from mailflock.server.web.access import Admitted, Caller, open_to
from mailflock.server.web.json_body import json_body
from mailflock.server.web.locating import author_of, locate, service_of, stream_for
from mailflock.server.web.openapi import takes
from mailflock.server.web.schemas.common_blocks import BlockFacts, WantedBlock
from mailflock.server.web.schemas.facts import Cursor, Limit, Listing, from_cursor, to_cursor
from mailflock.settings import DEFAULT_STREAM
from mailflock.store.stream import Stream

router = APIRouter(prefix="/v1/common-blocks", tags=["common blocks"])


@router.get("")
@open_to("read")
async def list_common_blocks(
    request: Request, caller: Admitted, stream: str = DEFAULT_STREAM, limit: Limit = 50, cursor: Cursor = None
) -> Listing[BlockFacts]:
    """Lists the blocks that were learned, added or struck, by kind."""
    service = service_of(request)
    found = stream_for(service, stream, caller)
    page = await service.run(lambda: COMMON_BLOCKS.page(found, b"", limit, from_cursor(cursor)))
    items = [BlockFacts.of(key, block, stream) for key, block in page.items]
    return Listing(items=items, next_cursor=to_cursor(page.cursor))


@router.post("", openapi_extra=takes(WantedBlock))
async def add_common_block(request: Request, caller: Admitted, stream: str = DEFAULT_STREAM) -> BlockFacts:
    """Adds a block, which from the next mail on is no evidence of a template. It does not age."""
    service, wanted = service_of(request), await json_body(request, WantedBlock)
    found, block = stream_for(service, stream, caller), blocks.block_typed(wanted.kind, wanted.text)
    author, keep_text = author_of(request, caller, ""), service.settings.keep_text
    added = await service.run(lambda: blocks.add(found, block, author, keep_text=keep_text))
    return BlockFacts.of(block.key, added, stream)


@router.post("/{block_id}/strike")
async def strike_common_block(request: Request, caller: Admitted, block_id: str) -> BlockFacts:
    """Makes a block count as a mail's own content again. It is not learned a second time."""
    (stream, key), author = _located(request, caller, block_id), author_of(request, caller, "")
    struck = await service_of(request).run(lambda: blocks.strike(stream, key, author))
    return BlockFacts.of(key, struck, stream.name)


@router.delete("/{block_id}", status_code=204)
async def forget_common_block(request: Request, caller: Admitted, block_id: str) -> None:
    """Takes it off the list, whatever its state. The stream may learn it again."""
    stream, key = _located(request, caller, block_id)
    await service_of(request).run(lambda: blocks.forget(stream, key, author_of(request, caller, "")))


def _located(request: Request, caller: Caller, block_id: str) -> tuple[Stream, bytes]:
    if not split_id(block_id):
        raise NotFoundError(f"{block_id!r} is not the id of a common block")
    stream, padded = locate(service_of(request), "common block", block_id, caller)
    return stream, padded[-KEY_BYTES:]
