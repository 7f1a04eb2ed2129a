"""The route that takes one mail.

It reads its own parameters: FastAPI's way of doing that would cost a tenth of the whole post.
"""

from contextlib import closing
from functools import partial
from typing import Any

import msgspec
from fastapi import APIRouter, Request, Response
from pydantic import Field, ValidationError

from mailflock.admission.arrival import Assignment
from mailflock.errors import InputError
from mailflock.reading.limits import too_large
from mailflock.server.api.parameters import KEY_MEANING, MAX_KEY_CHARS, refuse_unknown_parameters
from mailflock.server.api.submitting.posted_mail import EnvelopeFields, PostedMail, json_post
from mailflock.server.service import json_room
from mailflock.server.web.access import SECURITY, Caller, caller_of, open_to
from mailflock.server.web.body import Body
from mailflock.server.web.locating import service_of, stream_for
from mailflock.server.web.openapi import JSON, takes
from mailflock.server.web.problems import invalid
from mailflock.settings import DEFAULT_STREAM

router = APIRouter(prefix="/v1/mails", tags=["mails"])

_KEY = "idempotency-key"


class _Options(EnvelopeFields):
    stream: str = DEFAULT_STREAM
    dry_run: bool = Field(False, description="Answer without storing anything.")


def _parameter(place: str, name: str, schema: dict[str, Any]) -> dict[str, Any]:
    return {"in": place, "name": name, "description": schema.get("description", ""), "schema": schema}


_NO_OPTIONS = _Options()
_DOCUMENTED = {
    **takes(PostedMail, "message/rfc822"),
    "security": SECURITY,
    "parameters": [
        *(_parameter("query", *each) for each in _Options.model_json_schema()["properties"].items()),
        _parameter(
            "header", _KEY, {"type": "string", "maxLength": MAX_KEY_CHARS, "description": KEY_MEANING}
        ),
    ],
}


@router.post("", response_model=Assignment, openapi_extra=_DOCUMENTED)
@open_to("submit")
async def post_mail(request: Request) -> Response:
    """Puts a mail in its batch.

    The body is the raw mail, with any envelope in the query, or JSON that holds both.
    """
    caller = await caller_of(request)
    options = await _options(request, caller) if request.query_params else _NO_OPTIONS
    key, is_json = _idempotency_key(request), _is_json(request)
    service = service_of(request)
    stream, max_bytes = stream_for(service, options.stream, caller).name, service.settings.max_mail_bytes
    limit = json_room(max_bytes) if is_json else max_bytes

    with closing(Body(request, service)) as unread:
        try:
            blocks = []
            async for block in unread.blocks(limit, too_large(max_bytes), most_held=limit):
                blocks.append(block)
            body, blocks = b"".join(blocks), []
            submit, deadline = (
                json_post(body, key)
                if is_json
                else (partial(options.submission, body, key), options.deadline)
            )
        except InputError as error:
            service.metrics.count(stream, error)
            raise
        with service.metrics.post_seconds.time():
            outcome = await (
                service.post_within(deadline, submit, len(body), stream, request.is_disconnected)
                if deadline and not options.dry_run
                else service.post(submit, len(body), stream, dry_run=options.dry_run)
            )
    if isinstance(outcome, Exception):
        raise outcome
    return Response(msgspec.json.encode(outcome), media_type=JSON)


async def _options(request: Request, caller: Caller) -> _Options:
    await refuse_unknown_parameters(request, caller)
    query = request.query_params
    try:
        return _Options.model_validate({**query, "recipients": query.getlist("recipients")})
    except ValidationError as error:
        raise invalid([{**each, "loc": ("query", *each["loc"])} for each in error.errors()]) from error


def _idempotency_key(request: Request) -> str | None:
    key = request.headers.get(_KEY)
    if key and len(key) > MAX_KEY_CHARS:
        raise InputError(f"the Idempotency-Key has more than {MAX_KEY_CHARS} characters")
    return key


def _is_json(request: Request) -> bool:
    content_type = request.headers.get("content-type", "").lower()
    if content_type.startswith("multipart/form-data"):
        raise InputError("send the mail as the body itself (curl --data-binary), not in a form (curl -F)")
    if not content_type.startswith(JSON):
        return False
    if request.query_params.keys() - {"stream", "dry_run"}:
        raise InputError("with a JSON body, the envelope goes in the body and not in the query")
    return True
