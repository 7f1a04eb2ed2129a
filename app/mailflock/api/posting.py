"""Routes that take mail."""

import tempfile
from collections.abc import AsyncIterator
from contextlib import ExitStack
from io import BufferedIOBase
from itertools import islice
from typing import Annotated, Any, Literal, cast

import msgspec
from fastapi import APIRouter, Header, Query, Request, Response
from fastapi.responses import StreamingResponse
from pydantic import Field

from mailflock.admission import Assignment
from mailflock.api.access import AnyCaller
from mailflock.api.bodies import UnreadBody
from mailflock.api.bulk import from_bulk, timed_by_headers
from mailflock.api.problems import problem_of
from mailflock.api.requests import EnvelopeFields, PostedMail, from_json
from mailflock.api.service import service_of, stream_for
from mailflock.errors import InputError, MailflockError, TooLargeError
from mailflock.mail.limits import too_large
from mailflock.service.worker import json_room
from mailflock.settings import DEFAULT_STREAM
from mailflock.submission import Submission

router = APIRouter(prefix="/v1/mails", tags=["mails"])

_JSON = "application/json"
_JSON_LINES = "application/x-ndjson"
_BYTES = {"schema": {"type": "string", "format": "binary"}}
# A bulk post gives way to other requests after this many mails.
_BULK_STEP = 32
_BULK_BYTES_IN_MEMORY = 16 * 1024 * 1024

IdempotencyKey = Annotated[
    str | None, Header(max_length=256, description="A retry with the same key counts once.")
]


class PostOptions(EnvelopeFields):
    stream: str = DEFAULT_STREAM
    dry_run: bool = Field(False, description="Answer without storing anything.")


def _takes(content: dict[str, Any]) -> dict[str, Any]:
    return {"requestBody": {"required": True, "content": content}}


@router.post(
    "",
    response_model=Assignment,
    openapi_extra=_takes({"message/rfc822": _BYTES, _JSON: {"schema": PostedMail.model_json_schema()}}),
)
async def post_mail(
    request: Request,
    caller: AnyCaller,
    unread: UnreadBody,
    options: Annotated[PostOptions, Query()],
    idempotency_key: IdempotencyKey = None,
) -> Response:
    """Puts a mail in its batch.

    The body is the raw mail, with any envelope in the query, or JSON that holds both.
    """
    service = service_of(request)
    stream, max_bytes = stream_for(service, options.stream, caller).name, service.settings.max_mail_bytes
    content_type = request.headers.get("content-type", "").lower()
    if content_type.startswith("multipart/form-data"):
        raise InputError("send the mail as the body itself (curl --data-binary), not in a form (curl -F)")
    is_json = content_type.startswith(_JSON)
    if is_json and request.query_params.keys() - {"stream", "dry_run"}:
        raise InputError("with a JSON body, the envelope goes in the body and not in the query")
    try:
        limit = json_room(max_bytes) if is_json else max_bytes
        blocks = unread.blocks(limit, too_large(max_bytes), most_held=limit)
        body = b"".join([block async for block in blocks])
    except TooLargeError as error:
        service.metrics.count(stream, error)
        raise

    def read() -> Submission | InputError:
        try:
            return from_json(body, idempotency_key) if is_json else options.submission(body, idempotency_key)
        except InputError as error:
            return error

    with service.metrics.post_seconds.time():
        outcome = await service.submit(read, len(body), stream, dry_run=options.dry_run)
    if not options.dry_run:
        service.metrics.count(stream, outcome)
    if isinstance(outcome, MailflockError):
        raise outcome
    return Response(msgspec.json.encode(outcome), media_type=_JSON)


@router.post(
    "/bulk",
    response_class=StreamingResponse,
    responses={200: {"description": "A line for each mail", "content": {_JSON_LINES: {}}}},
    openapi_extra=_takes({"application/mbox": _BYTES, _JSON_LINES: _BYTES}),
)
async def post_mails(
    request: Request,
    caller: AnyCaller,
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
    outcomes = service.detector.submit_all(
        map(timed_by_headers, items) if times == "headers" else items, stream
    )

    def step() -> bytes:
        lines = []
        for _, outcome in islice(outcomes, _BULK_STEP):
            service.metrics.count(stream, outcome)
            line = outcome if isinstance(outcome, Assignment) else {"error": problem_of(outcome).model_dump()}
            lines.append(msgspec.json.encode(line) + b"\n")
        return b"".join(lines)

    async def answers() -> AsyncIterator[bytes]:
        with handed_over:
            while lines := await service.run(step, may_shed=False):
                yield lines

    return StreamingResponse(answers(), media_type=_JSON_LINES)
