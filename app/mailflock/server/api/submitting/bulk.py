"""The route that takes many mails at once."""

import tempfile
from collections.abc import AsyncIterator
from contextlib import ExitStack
from io import BufferedIOBase
from typing import Annotated, Literal, cast

import msgspec
from fastapi import APIRouter, Query, Request, Response
from fastapi.responses import StreamingResponse

from mailflock.admission.arrival import Assignment
from mailflock.errors import MailflockError, TooLargeError
from mailflock.server.api.parameters import IdempotencyKey
from mailflock.server.api.submitting.posted_files import from_bulk, timed_by_headers
from mailflock.server.web.access import Admitted, open_to
from mailflock.server.web.body import UnreadBody
from mailflock.server.web.locating import service_of, stream_for
from mailflock.server.web.openapi import takes
from mailflock.server.web.problems import problem_of
from mailflock.settings import DEFAULT_STREAM

router = APIRouter(prefix="/v1/mails", tags=["mails"])

_JSON_LINES = "application/x-ndjson"
_BULK_BYTES_IN_MEMORY = 16 * 1024 * 1024


@router.post(
    "/bulk",
    response_class=StreamingResponse,
    responses={200: {"description": "A line for each mail", "content": {_JSON_LINES: {}}}},
    openapi_extra=takes(None, "application/mbox", _JSON_LINES),
)
@open_to("submit")
async def post_mails(
    request: Request,
    caller: Admitted,
    unread: UnreadBody,
    stream: str = DEFAULT_STREAM,
    times: Annotated[
        Literal["now", "headers"], Query(description="Where a mail without `received_at` gets its time.")
    ] = "now",
    idempotency_key: IdempotencyKey = None,
) -> Response:
    """Puts many mails in their batches, in order.

    The body is an mbox, or JSON Lines of what a single post takes. The answer has a line for each
    mail: what a single post answers, or `{"error": problem}`.
    """
    service = service_of(request)
    window, limit = stream_for(service, stream, caller).window, service.settings.max_bulk_bytes
    max_bytes = service.settings.max_mail_bytes
    refusal = TooLargeError(f"the body is larger than the limit of {limit:,} bytes (max_bulk_bytes)")
    with ExitStack() as cleanup:
        # Most clients send everything before they read anything, so answering sooner would deadlock.
        spool = cleanup.enter_context(tempfile.SpooledTemporaryFile(min(max_bytes, _BULK_BYTES_IN_MEMORY)))
        async for block in unread.blocks(limit, refusal, most_held=max_bytes):
            spool.write(block)
        spool.seek(0)
        items = from_bulk(cast(BufferedIOBase, spool), max_bytes, idempotency_key)
        await service.run(window.counts)  # While a status can still say that the store is down.
        handed_over = cleanup.pop_all()
    groups = service.intakes[stream].post_all(map(timed_by_headers, items) if times == "headers" else items)

    async def answers() -> AsyncIterator[bytes]:
        with handed_over:
            async for outcomes in groups:
                yield b"".join(map(_line, outcomes))

    return StreamingResponse(answers(), media_type=_JSON_LINES)


def _line(outcome: Assignment | Exception) -> bytes:
    if not isinstance(outcome, Assignment | MailflockError):
        raise outcome
    line = outcome if isinstance(outcome, Assignment) else {"error": problem_of(outcome).model_dump()}
    return msgspec.json.encode(line) + b"\n"
